"""One search with a fixed set of trials, on one worker and then on two: `python -m benchmarks.workers`.

The service is the tests' cluster: PostgreSQL, Redis, SeaweedFS, and processes that share no folder. Each worker is
pinned to a core. Every trial trains for the same epochs, so both searches do the same work. It needs two idle cores.
"""

import signal
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks.common import keep
from store import searches
from store.database import Store, get
from store.tables import Search, Worker
from tests.cluster import Cluster
from tests.servers import Servers
from tests.support import plants, until

EPOCHS = 30
CANDIDATES = [
    {"family": family, "side": 64, "width": 16, "depth": 1, "learning_rate": rate}
    for family, rate in product(("conv", "dilated"), (0.002, 0.003, 0.005, 0.008))
]


def measure(cluster: Cluster, store: Store, dataset: str, workers: int) -> dict[str, Any]:
    def count(table: type, **values: object) -> int:
        with store.reading() as db:
            return db.query(table).filter_by(**values).count()

    until(lambda: count(Worker, busy=False) == workers + 1)  # And one for uploads.
    # The budget is so large that the epochs, not the clock, end each trial.
    made = cluster.post(
        "/searches", datasets=[dataset], budget_seconds=7200, candidates=CANDIDATES, trial_epochs=EPOCHS
    )
    trials = []
    while len(trials) < len(CANDIDATES):
        time.sleep(1)
        with store.reading() as db:
            search = get(db, Search, made["id"])
            saved, trials = search.saved, searches.trials(db, search.id)
        if search.job.finished_at:
            raise SystemExit(f"The search ended early: {search.job.error}")
    cluster.post(f"/jobs/{made['job']}/cancel")
    cluster.finished(made["job"])
    whole = max(trial.created_at for trial in trials) - search.job.started_at
    return {
        "workers": workers,
        "trials_of_each": sorted(Counter(trial.worker for trial in trials).values()),
        "trial_seconds": round(whole - saved["began"], 1),
        "with_start_seconds": round(whole, 1),
    }


def resumption(cluster: Cluster, dataset: str) -> float:
    """Seconds from the restart of a killed service until its search has finished another trial."""
    made = cluster.post("/searches", datasets=[dataset], budget_seconds=7200, candidates=CANDIDATES, trial_epochs=10)
    trials = f"/searches/{made['id']}/trials"
    until(lambda: cluster.get(trials))
    cluster.stop(signal.SIGKILL)
    start = time.monotonic()
    cluster.start()
    before = len(cluster.get(trials))
    until(lambda: len(cluster.get(trials)) > before)
    return time.monotonic() - start


def main() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cluster = Cluster(folder, Servers(stack), workers=1, mlflow=False)
        stack.callback(cluster.stop)
        store = stack.enter_context(closing(Store(cluster.settings)))
        dataset = cluster.dataset(plants(200), "generated")
        one = measure(cluster, store, dataset, 1)
        cluster.add_worker()
        cluster.start()
        two = measure(cluster, store, dataset, 2)
        print(f"After a kill of everything, the next trial was finished in {resumption(cluster, dataset):.0f} s.")
    for row in (one, two):
        keep("workers", row)
        print(row)
    trials, whole = (one[key] / two[key] for key in ("trial_seconds", "with_start_seconds"))
    print(
        f"Two workers are {trials:.2f} times as fast over the trials, and {whole:.2f} with the loading of TensorFlow."
    )


if __name__ == "__main__":
    main()
