"""A search job's start, on its own worker or on a helper: the little that must happen before Keras loads."""

from collections.abc import Callable
from functools import partial

from core.spec import SearchSpec
from search import runtime
from search.pretrained import Fetching
from search.space import PRETRAINED
from worker.attempt import Attempt


def run(attempt: Attempt) -> None:
    spec = SearchSpec.model_validate(attempt.job.request)
    attempt.report(0.01, "Loading TensorFlow", attempt.started_at + spec.budget_seconds)
    weights = _fetch_weights(spec)
    machine = runtime.start()
    from worker.search_run import SearchRun

    SearchRun(attempt, spec, machine, weights()).run()


def assist(attempt: Attempt, helper_id: str) -> None:
    spec = SearchSpec.model_validate(attempt.job.request)
    weights = _fetch_weights(spec)
    machine = runtime.start()
    from worker.helping import Helping

    Helping(attempt, helper_id, spec, machine.lanes, weights).run()


def _fetch_weights(spec: SearchSpec) -> Callable[[], set[str]]:
    fetching = Fetching([name for family, name in PRETRAINED.items() if family in (spec.families or PRETRAINED)])
    return partial(fetching.arrived, patience=min(0.03 * spec.budget_seconds, 60))
