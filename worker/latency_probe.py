"""Time a candidate before it is trained, as an exported ensemble on this machine."""

from cropward_robot.ensemble import Ensemble
from ensemble.assemble import assemble
from ensemble.assessment import latency_ms
from ensemble.export import as_float32
from ingest.pictures import Frames, Images
from search.blocks import build_member
from search.space import Candidate


def probe_ms(train: Images | Frames, members: int, candidate: Candidate) -> float:
    """In float32, which a member is never slower than."""
    assert isinstance(train, Images)
    crops, weeds = train.where(train.is_crop).at_most(4), train.where(~train.is_crop).at_most(16)
    images = train.only([*crops.entries, *weeds.entries])
    model = as_float32(build_member(candidate, train.taxonomy.outputs))
    ensemble = Ensemble(assemble([model] * members, images, images, "group"))
    return latency_ms(lambda image: ensemble.classify([image]), images)
