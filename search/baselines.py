"""The large ImageNet networks that the study compares with. They are never exported or offered to robots."""

import logging
import socket
from typing import Any

import keras
from keras import applications, layers

from core.spec import Configuration
from search import pretrained
from search.families import Conv
from search.layers import Weights, convolve
from search.learner import Learner, Recipe
from search.task import Task

RESNET18 = "timm/resnet18.a1_in1k"
NO_WEIGHTS = "random: ImageNet weights were not available"
SIDE = 96
_PREPROCESSING = {
    "DenseNet201": applications.densenet,
    "InceptionV3": applications.inception_v3,
    "VGG19": applications.vgg19,
    "Xception": applications.xception,
    "ResNet152V2": applications.resnet_v2,
}

log = logging.getLogger(__name__)


def baseline(name: str, task: Task, seed: int) -> tuple[Learner, str]:
    """A learner that fine-tunes the whole network with CCE, and which weights it starts from."""
    origin = NO_WEIGHTS

    def build() -> keras.Model:
        nonlocal origin
        image = keras.Input((SIDE, SIDE, 3))
        embedding, origin = resnet18(image) if name == "ResNet18" else _application(name, image)
        return keras.Model(image, {"logits": layers.Dense(task.outputs)(embedding)})

    rate = {"ResNet18": 2e-3, "VGG19": 1e-4}.get(name, 5e-4)
    recipe = Recipe(SIDE, rate, batch=32 if name == "ResNet18" else 16, optimizer=keras.optimizers.AdamW)
    learner = Learner(build, recipe, task, Configuration("cce", "complete"), seed)
    return learner, origin


def resnet18(image: Any) -> tuple[Any, str]:
    found = pretrained.Fetching([RESNET18]).arrived(patience=30)
    weights: Weights = pretrained.load(RESNET18) if found else {}

    def conv(x: Any, filters: int, kernel: int, stride: int, source: tuple[str, str], relu: bool = True) -> Any:
        layer = Conv(filters, kernel, stride, activation="relu" if relu else None, source=source)
        # A shortcut must meet the pixels that it met in training, so the padding is PyTorch's.
        if stride > 1:
            return convolve(layer, layers.ZeroPadding2D(kernel // 2)(x), weights, padding="valid")
        return convolve(layer, x, weights)

    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(conv(image, 64, 7, 2, ("conv1", "bn1"))))
    for stage, filters in enumerate((64, 128, 256, 512), 1):
        for block in range(2):
            name, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
            y = conv(x, filters, 3, stride, (f"{name}.conv1", f"{name}.bn1"))
            y = conv(y, filters, 3, 1, (f"{name}.conv2", f"{name}.bn2"), relu=False)
            if stride > 1:
                x = conv(x, filters, 1, 2, (f"{name}.downsample.0", f"{name}.downsample.1"), relu=False)
            x = layers.ReLU()(x + y)
    return layers.GlobalAveragePooling2D()(x), f"ImageNet: {RESNET18}" if found else NO_WEIGHTS


def _application(name: str, image: Any) -> tuple[Any, str]:
    def build(weights: str | None) -> keras.Model:
        return getattr(applications, name)(
            include_top=False, weights=weights, input_shape=(SIDE, SIDE, 3), pooling="avg"
        )

    folder = pretrained.weights_folder()
    file = f"keras/{name}.weights.h5"
    socket.setdefaulttimeout(20)  # Keras's download has no timeout of its own.
    try:
        network, origin = (
            (build(str(folder / file)), f"the file {file}") if folder else (build("imagenet"), "ImageNet: Keras")
        )
    except Exception as error:  # Keras raises a bare Exception for a failed download.
        log.warning("Going on without weights for %s: %s", name, error)
        network, origin = build(None), NO_WEIGHTS
    for layer in network.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.9  # The stock 0.99 does not settle in a short run.
    as_grey_levels = layers.Rescaling(42, 127)(image)
    return network(layers.Lambda(_PREPROCESSING[name].preprocess_input)(as_grey_levels)), origin
