"""How far a search has got. It is saved with each piece of finished work, and another attempt goes on from it."""

from dataclasses import asdict, dataclass, field
from typing import Any

from search.lessons import Learnt
from search.plan import Halving
from search.space import Candidate
from search.tuner import Trial
from store.database import Store
from worker.trainer import load_checkpoint


@dataclass
class SearchState:
    began: float
    """The seconds of the budget that were used when the plan was made."""
    halving: Halving | None = None
    trials: list[Trial] = field(default_factory=list)
    team: list[Trial] = field(default_factory=list)
    members: list[list[Learnt]] = field(default_factory=list)
    """Of each ensemble that is trained, in order."""

    def to_json(self) -> dict[str, Any]:
        def plain(trial: Trial) -> dict[str, Any]:
            learnt = {task: {"digest": each.digest} for task, each in trial.learnt.items()}
            return {**vars(trial), "candidate": asdict(trial.candidate), "learnt": learnt}

        return {
            "began": self.began,
            "halving": self.halving,
            "trials": list(map(plain, self.trials)),
            "team": [trial.number for trial in self.team],
            "members": [{"digests": [each.digest for each in members]} for members in self.members],
        }

    @classmethod
    def load(cls, saved: dict[str, Any], store: Store) -> "SearchState":
        """Raises `FileNotFoundError` if a checkpoint is gone, as after a restore."""

        def trial(plain: dict[str, Any]) -> Trial:
            learnt = {task: load_checkpoint(store, each["digest"])[0] for task, each in plain["learnt"].items()}
            return Trial(**{**plain, "candidate": Candidate(**plain["candidate"]), "learnt": learnt})

        trials = {plain["number"]: trial(plain) for plain in saved["trials"]}
        return cls(
            saved["began"],
            saved["halving"] and Halving(*saved["halving"]),
            list(trials.values()),
            [trials[number] for number in saved["team"]],
            [[load_checkpoint(store, digest)[0] for digest in each["digests"]] for each in saved["members"]],
        )
