"""Cut the plants out of uploaded raw frames, into a review queue."""

from core.errors import TooLarge
from core.settings import MAX_QUEUE
from cropward_robot.extraction import extract
from cropward_robot.images import FRAME_SIDE, as_jpeg, working_frame
from ingest.colours import Sample, fit_vegetation
from ingest.light import sensor_values
from ingest.raw_frames import RawFrames
from ingest.sources import open_source
from store import review
from store.review import Unlabelled
from worker.attempt import Attempt

_FITTED_ON = 48
_MAX_PLANTS = 50_000


def run(attempt: Attempt) -> None:
    request, plants, read = attempt.job.request, [], 0
    with open_source(attempt.store.blobs.path(request["archive"])) as files:
        frames, light = RawFrames(files), sensor_values(files)
        attempt.report(0.02, "Fitting the plants' colours")
        samples = (
            Sample(working_frame(each.pixels, FRAME_SIDE), sensor=light.get(each.name))
            for each in frames.sample(_FITTED_ON)
        )
        vegetation = fit_vegetation(request["extraction"], request["bands"], samples)
        for read, frame in enumerate(frames, 1):
            found = extract(frame.pixels, vegetation, light.get(frame.name))
            plants += [Unlabelled(as_jpeg(each.pixels), frame.name, list(each.box)) for each in found]
            if len(plants) > _MAX_PLANTS:
                raise TooLarge(f"The frames have over the limit of {_MAX_PLANTS:,} plants for one upload. Send fewer.")
            attempt.report(0.9 * read / len(frames), "Cutting out the plants")
    if not read:
        raise frames.nothing_readable()
    with attempt.writing() as (db, job):
        if review.add(db, request["queue"], plants):
            raise TooLarge(f"The queue would hold over the limit of {MAX_QUEUE:,} plants. Take some out first.")
        job.request = {**request, "archive": None}  # Lets the upload go.
        job.result = {"queue": request["queue"], "frames": read, "plants": len(plants), "skipped": frames.skipped}
