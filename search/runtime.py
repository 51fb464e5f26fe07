"""Set TensorFlow up for small models, and measure the machine.

On a few cores, models of this size train fastest side by side, each on one thread. A lane is one such thread.
"""

import os
import sys
import timeit
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_LANES = 4
_BFLOAT16_PAYS = 1.4
"""How much faster its convolution must be, to make up for the casts. Processors that lack it are slower in it."""


class Machine(NamedTuple):
    lanes: int
    speed: float
    """Multiplications a second in one lane, in a convolution."""


def start() -> Machine:
    """Call it before anything imports TensorFlow or Keras."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # TensorFlow leaves it off on AMD processors.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    # oneDNN has no quick bfloat16 kernel for these.
    os.environ.setdefault(
        "TF_AUTO_MIXED_PRECISION_GRAPH_REWRITE_ALLOWLIST_REMOVE",
        "DepthwiseConv2dNative,DepthwiseConv2dNativeBackpropInput,DepthwiseConv2dNativeBackpropFilter",
    )
    import cv2
    import tensorflow as tf

    cores = cv2.getNumberOfCPUs()  # It honours a container's quota, as `os.cpu_count` does not.
    lanes = min(cores, _MAX_LANES)
    tf.config.threading.set_inter_op_parallelism_threads(lanes)
    tf.config.threading.set_intra_op_parallelism_threads(1 if cores == lanes else cores)
    cv2.setNumThreads(1)
    sys.setswitchinterval(0.0002)  # Else a lane that is tracing starves those that are training.

    use_bfloat16_if_quicker()
    return Machine(lanes, _speed("float32"))


def use_bfloat16_if_quicker() -> None:
    """For convolutions and products only. The weights stay in float32."""
    import tensorflow as tf

    if _speed("bfloat16") > _BFLOAT16_PAYS * _speed("float32"):
        tf.config.optimizer.set_experimental_options({"auto_mixed_precision_onednn_bfloat16": True})


def _speed(precision: str) -> float:
    import tensorflow as tf

    images, kernel = tf.ones((16, 24, 24, 64), precision), tf.ones((3, 3, 64, 64), precision)
    timings = timeit.repeat(lambda: tf.nn.conv2d(images, kernel, 1, "SAME").numpy(), number=1, repeat=6)
    return 16 * 24 * 24 * 9 * 64 * 64 / sorted(timings)[1]


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item], lanes: int) -> list[Result]:
    with ThreadPoolExecutor(lanes) as pool:
        return list(pool.map(work, items))
