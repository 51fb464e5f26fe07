"""Each family's layers as plain values, so that a model's size is known before anything is built."""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

from search.space import Candidate


class Conv(NamedTuple):
    """A convolution, batch normalisation and an activation."""

    filters: int
    kernel: int = 3
    stride: int = 1
    dilation: int = 1
    depthwise: bool = False
    activation: str | None = "relu"
    source: tuple[str, str] | None = None
    """The names of its convolution and its normalisation in the pretrained weights."""


class Excite(NamedTuple):
    """Squeeze and excitation."""

    units: int
    source: str


class Pool(NamedTuple):
    size: int = 2


class Stage(NamedTuple):
    layers: tuple[Conv | Excite | Pool, ...]
    residual: bool = False
    frozen: bool = False
    """Not trained, with its normalisation folded into its convolutions."""

    @property
    def shrinks(self) -> bool:
        """Whether it halves its input."""
        return any(isinstance(each, Pool) or (isinstance(each, Conv) and each.stride > 1) for each in self.layers)


class Layout(NamedTuple):
    """The stages, then global pooling, then a dense layer if there is one, then the output layer."""

    stages: list[Stage]
    dense: int = 0


DECODER = (32, 16)
"""A model of frames has these channels in place of the pooling, at an eighth and a quarter of the resolution."""


class Size(NamedTuple):
    params: int
    work: int
    """Multiplications for one image, with memory-bound layers counted for what they cost."""


def _plain(*layers: Conv | Pool) -> Stage:
    return Stage(layers)


def _vanilla(width: int, depth: int) -> Layout:
    """After AlexNet: a wide first kernel, max pooling, and a dense layer."""
    first = _plain(Conv(width, 5, 2), Pool(), Conv(2 * width))
    middle = _plain(Pool(), *[Conv(4 * width)] * min(max(depth, 1), 3))
    return Layout([first, middle, _plain(Pool(), Conv(8 * width, 3 if depth else 1))], dense=8 * width)


def _conv(width: int, depth: int) -> Layout:
    """After VGG: 3x3 convolutions only. Strides take the place of pooling, at a quarter of the work."""
    stages = [_plain(Conv(width, stride=2))]
    for factor, extra in ((2, depth > 1), (4, (depth > 0) + (depth > 2)), (8, depth > 3)):
        stages.append(_plain(Conv(factor * width, stride=2), *[Conv(factor * width)] * extra))
    return Layout(stages)


def _dilated(width: int, depth: int) -> Layout:
    """Like Conv, with dilated convolutions that see across the plant at an eighth of its resolution."""
    down = [_plain(Conv(factor * width, stride=2)) for factor in (1, 2, 4)]
    wide = _plain(*(Conv(4 * width, dilation=rate) for rate in (2, 1, 3, 1, 2)[: depth + 1]))
    return Layout([*down, wide, _plain(Conv(8 * width, stride=2))])


def _residual(width: int, depth: int) -> Layout:
    def blocks(filters: int, count: int) -> list[Stage]:
        return [Stage((Conv(filters), Conv(filters, activation=None)), residual=True)] * count

    down = [_plain(Conv(factor * width, stride=2)) for factor in (1, 2, 3)]
    early, late = blocks(3 * width, (depth + 1) // 2), blocks(5 * width, 1 + depth // 2)
    return Layout([*down, *early, _plain(Conv(5 * width, stride=2)), *late, _plain(Conv(8 * width, 1))])


def _mobilenetv4(width: int, depth: int) -> Layout:
    def conv(name: str, filters: int, kernel: int, stride: int = 1) -> Conv:
        return Conv(filters, kernel, stride, source=(f"blocks.{name}.conv", f"blocks.{name}.bn1"))

    def block(number: int) -> Stage:
        first = number == 0
        layers = {
            **({"dw_start": Conv(64, 5, depthwise=True, activation=None)} if first else {}),
            "pw_exp": Conv(192, 1),
            "dw_mid": Conv(192, 5, 2, depthwise=True) if first else Conv(192, depthwise=True),
            "pw_proj": Conv(96, 1, activation=None),
        }
        names = {part: f"blocks.2.{number}.{part}" for part in layers}
        named = (layers[part]._replace(source=(f"{name}.conv", f"{name}.bn")) for part, name in names.items())
        return Stage(tuple(named), residual=not first)

    stages = [
        _plain(Conv(32, stride=2, source=("conv_stem", "bn1"))),
        _plain(conv("0.0", 32, 3, 2), conv("0.1", 32, 1)),
        _plain(conv("1.0", 96, 3, 2), conv("1.1", 64, 1)),
    ]
    return Layout([*stages, *map(block, range(depth + 1)), _plain(Conv(8 * width, 1))])


# Name, expanded channels, kernel, stride, excitation units and output channels.
_V3_BLOCKS = (
    ("0.0", 16, 3, 2, 8, 16),
    ("1.0", 72, 3, 2, 0, 24),
    ("1.1", 88, 3, 1, 0, 24),
    ("2.0", 96, 5, 2, 24, 40),
    ("2.1", 240, 5, 1, 64, 40),
    ("2.2", 240, 5, 1, 64, 40),
    ("3.0", 120, 5, 1, 32, 48),
    ("3.1", 144, 5, 1, 40, 48),
)


def _mobilenetv3(width: int, depth: int) -> Layout:
    stages = [_plain(Conv(16, stride=2, activation="hard_silu", source=("conv_stem", "bn1")))]
    channels = 16
    for name, expanded, kernel, stride, units, filters in _V3_BLOCKS[: depth + 4]:
        activation = "relu" if name < "2" else "hard_silu"
        convs = [
            ("conv_pw", Conv(expanded, 1, activation=activation)),
            ("conv_dw", Conv(expanded, kernel, stride, depthwise=True, activation=activation)),
            ("conv_pw" if name == "0.0" else "conv_pwl", Conv(filters, 1, activation=None)),
        ][name == "0.0" :]
        layers: list[Conv | Excite] = [
            conv._replace(source=(f"blocks.{name}.{part}", f"blocks.{name}.bn{number}"))
            for number, (part, conv) in enumerate(convs, 1)
        ]
        if units:
            layers.insert(-1, Excite(units, f"blocks.{name}.se"))
        stages.append(Stage(tuple(layers), residual=stride == 1 and filters == channels))
        channels = filters
    return Layout([*stages, _plain(Conv(8 * width, 1))])


_FAMILIES: dict[str, Callable[[int, int], Layout]] = {
    "vanilla": _vanilla,
    "conv": _conv,
    "dilated": _dilated,
    "residual": _residual,
    "mobilenetv4": _mobilenetv4,
    "mobilenetv3": _mobilenetv3,
}


def layout(candidate: Candidate) -> Layout:
    stages, dense = _FAMILIES[candidate.family](candidate.width, candidate.depth)
    return Layout([stage._replace(frozen=number < candidate.frozen) for number, stage in enumerate(stages)], dense)


def size(candidate: Candidate, outputs: int, frames: bool = False) -> Size:
    """`params` counts every parameter of the built model, trainable or not."""
    stages, dense = layout(candidate)
    channels, side, params, work = 3, candidate.side, 0, 0
    skips = []
    for stage in stages:
        skips += [channels] * stage.shrinks
        for layer in stage.layers:
            if isinstance(layer, Pool):
                side = ceil(side / layer.size)
            elif isinstance(layer, Excite):
                params += 2 * channels * layer.units + layer.units + channels
            else:
                weights = layer.kernel**2 * layer.filters * (1 if layer.depthwise else channels)
                channels, side = layer.filters, ceil(side / layer.stride)
                params += weights + channels * (1 if stage.frozen else 4)
                work += side**2 * (weights * (4 if layer.depthwise else 1) + 16 * channels)
    for skip, filters in zip(reversed(skips), DECODER if frames else (), strict=False):
        params += (channels + 4) * 4 * filters + (skip + 4) * filters + (9 * filters + 4) * filters
        channels = filters
    for units in filter(None, (0 if frames else dense, outputs)):
        params, channels = params + (channels + 1) * units, units
    return Size(params, work)
