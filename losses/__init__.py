"""The objectives of Jiang et al. as Keras losses.

Each takes one-hot labels and logits over the classes and a last output, `unknown`.
"""

from collections.abc import Sequence

from losses.cce import CCE
from losses.dm import DM
from losses.nmw import NMW

__all__ = ["CCE", "DM", "NMW", "loss_for"]


def loss_for(objective: str, is_crop: Sequence[bool], smoothing: float = 0.1) -> CCE | NMW | DM:
    known: dict[str, CCE | NMW | DM] = {"cce": CCE(smoothing), "nmw": NMW(is_crop), "dm": DM(is_crop, smoothing)}
    return known[objective]
