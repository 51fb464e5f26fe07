"""One run of a peer: `python -m benchmarks.peers NAME DATASET SECONDS SEED OUTPUT`.

A peer gets Cropward's own splits and its threshold rule. Its clock starts once the images are read, and its
testing is not counted, so it has somewhat more time to train than Cropward has.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import CROPS, data
from core.metrics import score
from cropward_robot.images import resize
from ensemble.calibration import certify, plant_scores, threshold_for
from ingest.build import build_dataset
from ingest.dataset import SPLITS
from ingest.pictures import Images

Predict = Callable[[Images], np.ndarray]
CAP, MAX_CKR = 300_000, 0.01


def resnet18(train: Images, validation: Images, end: float, seed: int) -> tuple[Predict, int]:
    """Fine-tuned from ImageNet at 96 px on all cores, with Cropward's augmentation and precision."""
    from search.baselines import NO_WEIGHTS, baseline
    from search.runtime import use_bfloat16_if_quicker
    from search.task import Task

    use_bfloat16_if_quicker()
    learner, weights = baseline("ResNet18", Task("peer", train, validation.at_most(64)), seed)
    if weights == NO_WEIGHTS:
        sys.exit("ResNet18's weights are not available.")
    learner.train(lambda: end)
    return lambda images: learner.predict(images)[:, :-1], learner.model.count_params()


def autokeras(train: Images, validation: Images, end: float, seed: int) -> tuple[Predict, int]:
    """Its own augmentation, `ConvBlock`, global pooling and tuner, at 64 px. The best epoch of any trial counts."""
    import autokeras as ak
    import keras

    best: dict[str, Any] = {"loss": np.inf}

    class OutOfTime(BaseException):
        """The tuner treats any `Exception` as one failed trial."""

    class Clock(keras.callbacks.Callback):
        def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
            if logs["val_loss"] < best["loss"]:
                best.update(loss=logs["val_loss"], model=self.model, weights=self.model.get_weights())

        def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
            if time.monotonic() > end and "model" in best:
                raise OutOfTime

    def pixels(images: Images) -> np.ndarray:
        return np.stack([resize(image, 64) for image in images]).astype(np.float32)

    image = ak.ImageInput()
    features = ak.SpatialReduction("global_avg")(ak.ConvBlock()(ak.ImageAugmentation()(ak.Normalization()(image))))
    model = ak.AutoModel(image, ak.ClassificationHead()(features), max_model_size=CAP, seed=seed + 1, overwrite=True)
    model.tuner.oracle.max_consecutive_failed_trials = 1000  # Else three oversized trials end the search.
    try:
        held = (pixels(validation), validation.labels)
        model.fit(pixels(train), train.labels, validation_data=held, callbacks=[Clock()], verbose=0)
    except OutOfTime:
        pass
    best["model"].set_weights(best["weights"])
    return lambda images: best["model"].predict(pixels(images), verbose=0), best["model"].count_params()


def measure(peer: str, dataset: str, seconds: float, seed: int) -> dict[str, Any]:
    manifest = build_dataset(data(dataset), CROPS[dataset], Path("pack")).manifest("pack")
    train, validation, calibration, test = (Images.of(manifest, Path, split) for split in SPLITS)
    predict, params = {"autokeras": autokeras, "resnet18": resnet18}[peer](
        train, validation, time.monotonic() + seconds, seed
    )
    weeds = ~manifest.taxonomy.is_crop
    held_out = plant_scores(predict(calibration)[:, weeds].sum(axis=1), calibration.groups)
    threshold = threshold_for(held_out, MAX_CKR)
    answers = predict(test)
    weed_scores = answers[:, weeds].sum(axis=1)
    groups = np.where(weed_scores >= threshold, "weed", "crop")
    scores = score(answers.argmax(axis=1) == test.labels, test.is_crop, groups, test.groups)
    held_out = np.concatenate([held_out, plant_scores(weed_scores[test.is_crop], test.groups[test.is_crop])])
    return {**scores.model_dump(), **certify(held_out, threshold, MAX_CKR)._asdict(), "params": [params]}


if __name__ == "__main__":
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    os.environ["CROPWARD_DATA"] = str(data("").resolve())
    name, dataset, seconds, seed, output = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path(output).write_text(json.dumps(measure(name, dataset, float(seconds), int(seed))))
