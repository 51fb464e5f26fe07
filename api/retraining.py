"""The route for training a dataset's model again."""

from fastapi import APIRouter

from api import schemas
from api.access import needs
from api.context import TheBroker, TheStore
from api.searches import start_search
from core.spec import SearchSpec
from store import datasets
from store.retraining import last_search

router = APIRouter(tags=["searches"])

_FIRST_BUDGET_SECONDS = 600


@router.post("/datasets/{dataset_id}/retrain", status_code=202, dependencies=[needs("engineer")])
def retrain(store: TheStore, broker: TheBroker, dataset_id: str) -> schemas.Accepted:
    """Search on this version alone, with the options and the model's name of its dataset's last search that succeeded.

    With no such search, it has ten minutes and the defaults.
    """
    with store.reading() as db:
        name = datasets.ready(db, dataset_id)[0].name
        options, model = last_search(db, name) or ({"budget_seconds": _FIRST_BUDGET_SECONDS}, name)
    spec = SearchSpec.model_validate({**options, "datasets": [dataset_id], "models": {dataset_id: model}})
    return start_search(store, broker, spec)
