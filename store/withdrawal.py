"""Take deleted versions out of MLflow. As in the mirror, every step can be repeated."""

import mlflow
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from sqlalchemy import select

from store.database import Store, get
from store.tables import Deletion


def withdraw(store: Store, client: mlflow.MlflowClient) -> None:
    with store.reading() as db:
        waiting = db.scalars(select(Deletion).where(Deletion.run.is_not(None))).all()
    everything = mlflow.entities.ViewType.ALL
    for deletion in waiting:
        experiments = [each.experiment_id for each in client.search_experiments(everything)]
        for run in client.search_runs(experiments, f"tags.cropward_run = '{deletion.run}'", everything):
            for version in client.search_model_versions(f"run_id = '{run.info.run_id}'"):
                client.delete_model_version(version.name, version.version)
            get_artifact_repository(run.info.artifact_uri).delete_artifacts()
            if run.info.lifecycle_stage != "deleted":
                client.delete_run(run.info.run_id)
        with store.writing() as db:
            get(db, Deletion, deletion.id).run = None
