"""Turn a cap on latency into a cap on work, by timing exported models on this machine."""

from collections.abc import Callable
from dataclasses import replace

from cropward_robot.ensemble import Ensemble
from cropward_robot.errors import CropwardError
from ensemble.assemble import assemble
from ensemble.assessment import latency_ms
from ensemble.export import as_float32
from search.blocks import build_member
from search.families import size
from search.learner import Task
from search.plan import Limits
from search.space import Candidate

_MARGIN = 0.85
_PROBES = 6


def within_latency(
    max_ms: float, members: int, limits: Limits, task: Task, starters: Callable[[Limits], list[Candidate]]
) -> Limits:
    """The timing is in float32, so the cap holds whether or not a member ends up in int8."""
    sample = (
        task.train.where(task.train.is_crop).at_most(4).entries,
        task.train.where(~task.train.is_crop).at_most(16).entries,
    )
    images = replace(task.train, entries=[*sample[0], *sample[1]])
    taken = 0.0
    for _ in range(_PROBES):
        if not (found := starters(limits)):
            break
        model = as_float32(build_member(found[0], task.train.taxonomy.outputs))
        taken = latency_ms(Ensemble(assemble([model] * members, images, images, "group")), images)
        work = size(found[0], limits.outputs).work
        if taken <= _MARGIN * max_ms:
            return replace(limits, max_work=work)
        limits = replace(limits, max_work=work * (_MARGIN * max_ms / taken) ** 1.3 * 0.95)
    raise CropwardError(
        f"max_latency_ms of {max_ms:g} is too low for {members} members on this machine: the smallest ensemble "
        f"tried took {taken:g} ms. Raise it, or ask for fewer members."
    )
