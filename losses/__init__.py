"""The objectives of Jiang et al. as Keras losses.

Each takes one-hot labels and logits over the classes and a last output, `unknown`.
"""

from core.taxonomy import Taxonomy
from losses.cce import CCE
from losses.dm import DM
from losses.nmw import NMW

__all__ = ["CCE", "DM", "NMW", "loss_for"]


def loss_for(objective: str, taxonomy: Taxonomy) -> CCE | NMW | DM:
    crops = taxonomy.is_crop.tolist()
    known: dict[str, CCE | NMW | DM] = {"cce": CCE(), "nmw": NMW(crops), "dm": DM(crops)}
    return known[objective]
