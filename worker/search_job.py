"""A search job's start: the little that must happen before Keras loads."""

from core.spec import SearchSpec
from search import runtime
from search.pretrained import Fetching
from search.space import PRETRAINED
from worker.attempt import Attempt


def run(attempt: Attempt) -> None:
    spec = SearchSpec.model_validate(attempt.job.request)
    attempt.report(0.01, "Loading TensorFlow", attempt.started_at + spec.budget_seconds)
    fetching = Fetching([name for family, name in PRETRAINED.items() if family in (spec.families or PRETRAINED)])
    machine = runtime.start()
    from worker.search_run import SearchRun

    SearchRun(attempt, spec, machine, fetching.arrived(patience=min(0.03 * spec.budget_seconds, 60))).run()
