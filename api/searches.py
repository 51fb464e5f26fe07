"""Routes for searches."""

from fastapi import APIRouter
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from api import schemas
from api.access import needs
from api.context import Paged, TheBroker, TheStore
from api.downloads import report_response
from core.errors import Conflict
from core.spec import SearchSpec
from cropward_robot.errors import CropwardError
from search.plan import Limits, require_possible
from store import datasets, searches
from store.broker import publish
from store.database import get, newest_first
from store.tables import Search

router = APIRouter(tags=["searches"], dependencies=[needs("viewer")])

_FIRST_BUDGET_SECONDS = 600


class MemberCurves(BaseModel):
    name: str
    model: str
    objective: str
    data_usage: str
    curves: dict[str, list[float]] = Field(description="`epoch`, `val_accuracy`, `val_loss` and more, point by point.")


@router.post("/searches", status_code=202, dependencies=[needs("engineer")])
def start_search(store: TheStore, broker: TheBroker, spec: SearchSpec) -> schemas.Accepted:
    """Search one set of architectures for all the datasets, and register an ensemble for each configuration."""
    with store.writing() as db:
        rows = [datasets.ready(db, dataset_id)[0] for dataset_id in spec.datasets]
        spec.models = {row.id: spec.models.get(row.id, row.name) for row in rows}
        if len(set(spec.models.values())) < len(rows):
            raise CropwardError("Two of the datasets would make a model of one name. Name them in `models`.")
        shown = [schemas.Dataset.of(row) for row in rows]
        limits = Limits.of(spec, [(len(each.classes), bool(each.mask_classes)) for each in shown])
        require_possible(spec, limits, [each.images for each in shown])
        search = searches.submit(db, spec)
    publish(broker, search.job)
    return schemas.Accepted(id=search.id, job=search.job_id)


@router.post("/datasets/{dataset_id}/retrain", status_code=202, dependencies=[needs("engineer")])
def retrain(store: TheStore, broker: TheBroker, dataset_id: str) -> schemas.Accepted:
    """Search on this version alone, with the options and the model's name of its dataset's last search that succeeded.

    With no such search, it has ten minutes and the defaults.
    """
    with store.reading() as db:
        name = datasets.ready(db, dataset_id)[0].name
        options, model = searches.last_on(db, name) or ({"budget_seconds": _FIRST_BUDGET_SECONDS}, name)
    spec = SearchSpec.model_validate({**options, "datasets": [dataset_id], "models": {dataset_id: model}})
    return start_search(store, broker, spec)


@router.get("/searches")
def list_searches(store: TheStore, paged: Paged) -> list[schemas.Search]:
    with store.reading() as db:
        return [schemas.Search.of(row) for row in paged(lambda page: page.of(db, newest_first(Search)))]


@router.get("/searches/{search_id}")
def read_search(store: TheStore, search_id: str) -> schemas.Search:
    with store.reading() as db:
        return schemas.Search.of(get(db, Search, search_id))


@router.get("/searches/{search_id}/trials")
def list_trials(store: TheStore, search_id: str) -> list[schemas.Trial]:
    """Best first."""
    with store.reading() as db:
        return [schemas.Trial.model_validate(row) for row in searches.trials(db, get(db, Search, search_id).id)]


@router.get("/searches/{search_id}/curves")
def list_curves(store: TheStore, search_id: str) -> list[MemberCurves]:
    """Of each member that has trained or is training, as far as it has come."""
    with store.reading() as db:
        return [MemberCurves(**each) for each in searches.curves(db, get(db, Search, search_id))]


@router.get("/searches/{search_id}/report", response_class=FileResponse)
def read_search_report(store: TheStore, search_id: str) -> FileResponse:
    with store.reading() as db:
        job = get(db, Search, search_id).job
    if job.result is None:
        raise Conflict(f"The search has no report: its job is {job.state}.")
    return report_response(store, job.result["report"])
