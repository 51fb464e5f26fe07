"""Copy runs, versions and approvals to MLflow. Every step can be repeated, so a failed pass is just rerun.

One process at a time runs this, which also makes it MLflow's only writer.
"""

import shutil
import tempfile
from pathlib import Path

import mlflow
from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException
from sqlalchemy import select, update

import cropward_robot
from store import releases
from store.database import Store, get
from store.runs import RunContent
from store.tables import Approval, Run, Version
from store.withdrawal import withdraw

EXPERIMENT = "cropward"
ALIAS = "approved"
_ROBOT_NEEDS = ["ai-edge-litert", "cryptography", "numpy", "opencv-python-headless", "pillow"]


class Mirror:
    def __init__(self, store: Store, url: str) -> None:
        self._store = store
        self._client = mlflow.MlflowClient(url, url)
        mlflow.set_tracking_uri(url)  # Proxied artifact addresses are resolved against it.

    def catch_up(self) -> None:
        """Copy all that waits. What fails does not hold up the rest; the first error is raised at the end."""
        with self._store.mirroring() as alone:
            if alone:
                try:
                    withdraw(self._store, self._client)
                finally:
                    self._copy_pending()

    def _copy_pending(self) -> None:
        with self._store.reading() as db:
            order = (Run.parent_id.is_not(None), Run.ended_at)
            runs = db.scalars(select(Run.id).where(Run.pending).order_by(*order)).all()
            models = db.scalars(select(Approval.model).where(Approval.pending).distinct()).all()
        if not (runs or models):
            return
        experiment = self._experiment()
        errors = []
        for item in (*runs, *models):
            try:
                self._copy_run(item, experiment) if item in runs else self._copy_alias(item)
            except Exception as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def _experiment(self) -> str:
        found = self._client.get_experiment_by_name(EXPERIMENT)
        if found is None:
            # The kind opens the UI on runs, not on traces.
            return self._client.create_experiment(
                EXPERIMENT, tags={"mlflow.experimentKind": "custom_model_development"}
            )
        if found.lifecycle_stage == "deleted":
            self._client.restore_experiment(found.experiment_id)
        return found.experiment_id

    def _copy_run(self, run_id: str, experiment: str) -> None:
        with self._store.reading() as db:
            run = get(db, Run, run_id)
            parent = get(db, Run, run.parent_id).mlflow_run_id if run.parent_id else None
            version = db.scalar(select(Version).where(Version.run_id == run_id))
        if run.parent_id and parent is None:
            return
        there = self._find_or_create(run, parent, experiment)
        if there.lifecycle_stage == "deleted":
            self._client.restore_run(there.run_id)
        content = RunContent(**run.content)
        when = int((run.ended_at or run.created_at) * 1000)
        series = {**content.curves, **{key: [value] for key, value in content.metrics.items()}}
        self._client.log_batch(
            there.run_id,
            [Metric(key, value, when, step) for key in series for step, value in enumerate(series[key])],
            [Param(key, str(value)) for key, value in content.params.items()],
            [RunTag(key, str(value)) for key, value in content.tags.items()],
        )
        with tempfile.TemporaryDirectory(dir=self._store.settings.scratch) as folder:
            for name, digest in content.artifacts.items():
                shutil.copyfile(self._store.blobs.path(digest), Path(folder, name))
            if version:
                self._save_pyfunc(version, Path(folder))
            self._client.log_artifacts(there.run_id, folder)
        registered = self._register(version, there.run_id, there.artifact_uri) if version else None
        if run.ended_at:
            self._client.set_terminated(there.run_id, run.status, when)
        with self._store.writing() as db:
            latest = get(db, Run, run_id)
            latest.mlflow_run_id, latest.pending = there.run_id, latest.revision != run.revision
            if version:
                get(db, Version, version.id).mlflow_version = registered

    def _find_or_create(self, run: Run, parent: str | None, experiment: str) -> mlflow.entities.RunInfo:
        everything = mlflow.entities.ViewType.ALL
        if found := self._client.search_runs([experiment], f"tags.cropward_run = '{run.id}'", everything):
            return found[0].info
        tags = {"cropward_run": run.id, "mlflow.user": "cropward"}
        if parent:
            tags["mlflow.parentRunId"] = parent
        return self._client.create_run(experiment, int(run.created_at * 1000), tags, run.name).info

    def _save_pyfunc(self, version: Version, folder: Path) -> None:
        bundle = Path(shutil.copyfile(self._store.blobs.path(version.bundle), folder / "ensemble.bundle"))
        code = shutil.copytree(
            Path(cropward_robot.__file__).parent,
            folder / "cropward_robot",
            ignore=shutil.ignore_patterns("__pycache__"),
        )
        mlflow.pyfunc.save_model(
            str(folder / "model"),
            loader_module="cropward_robot.pyfunc",
            data_path=str(bundle),
            code_paths=[str(code)],
            pip_requirements=_ROBOT_NEEDS,
        )
        shutil.rmtree(code)
        bundle.unlink()

    def _register(self, version: Version, run_id: str, artifacts: str) -> str:
        if found := self._client.search_model_versions(f"run_id = '{run_id}'"):
            return str(found[0].version)
        try:
            self._client.create_registered_model(version.model)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        tags = {key: version.details[key] for key in ("objective", "data_usage")}
        tags["cropward_version"] = version.number
        return str(self._client.create_model_version(version.model, f"{artifacts}/model", run_id, tags).version)

    def _copy_alias(self, model: str) -> None:
        with self._store.reading() as db:
            standing = list(releases.standing(db, model))
        if standing[-1].robots is None:  # The alias is what all robots get.
            if standing[-1].version.mlflow_version is None:
                return
            self._client.set_registered_model_alias(model, ALIAS, standing[-1].version.mlflow_version)
        elif ALIAS in self._client.get_registered_model(model).aliases:
            self._client.delete_registered_model_alias(model, ALIAS)
        with self._store.writing() as db:
            done = (Approval.model == model, Approval.sequence <= standing[0].sequence)
            db.execute(update(Approval).where(*done).values(pending=False))
