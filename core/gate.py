"""Whether a version may be approved, and the plain words for its crop safety."""

import math
from collections.abc import Mapping
from typing import Any


def bound_to_accept(figures: Mapping[str, Any]) -> float:
    """The bound rounded up, so that the number shown is one that the gate takes."""
    return math.ceil(figures["ckr_upper_bound"] * 10_000) / 10_000


def headline(figures: Mapping[str, Any]) -> str:
    parts = {
        "accuracy": "accuracy {:.1%}",
        "ckr": "CKR {:.1%}",
        "ckr_upper_bound": "at most {:.1%} with 95% confidence",
        "weed_removal": "weed removal {:.1%}",
    }
    shown = ", ".join(text.format(figures[key]) for key, text in parts.items() if figures[key] is not None)
    return f"{shown}, against automatic labels" if figures.get("auto_labelled") else shown


def next_step(figures: Mapping[str, Any]) -> str:
    target, more, held_out = f"{figures['max_ckr'] * 100:g}%", figures["more_crops_needed"], figures["held_out_crops"]
    if figures["unit"] == "frames":
        evidence = f"{figures['ckr']:.2%} of the crop area in {held_out} test frames was treated"
        # Recalibration tests on half of the new frames.
        mend = more and f"add about {2 * more} more labelled frames and recalibrate (no retraining)"
    else:
        evidence = f"{figures['held_out_removed']} of {held_out} held-out crops were removed"
        mend = f"add about {more} more labelled crops and recalibrate (no retraining)"
    if figures.get("auto_labelled"):
        return (
            f"{evidence}, but by labels that a program made and nobody has checked, so no CKR is certified. To certify "
            f"{target}, search on images that people have labelled. To use it now, approve it with "
            f"accept_ckr_bound {bound_to_accept(figures):g}."
        )
    if figures["certified"]:
        return f"{evidence}, which certifies a CKR within {target}."
    return (
        f"{evidence}, which shows a CKR of at most {bound_to_accept(figures):.2%}. To certify {target}, "
        f"{mend or 'add more labelled frames and search again'}. "
        f"To use it now, approve it with accept_ckr_bound {bound_to_accept(figures):g}."
    )


def refusal(figures: Mapping[str, Any], accept_ckr_bound: float | None) -> str | None:
    """Why the version may not be approved, or None if it may."""
    if figures["weed_removal"] < figures["min_weed_removal"]:
        return (
            f"It removes {figures['weed_removal']:.1%} of the weeds, under the floor of "
            f"{figures['min_weed_removal']:.0%}. Search with a larger budget or more images."
        )
    if figures.get("auto_labelled") and figures["ckr_upper_bound"] > (accept_ckr_bound or 0):
        return f"An auto-labelled dataset needs its CKR bound accepted. {next_step(figures)}"
    if figures["ckr_upper_bound"] > max(figures["max_ckr"], accept_ckr_bound or 0):
        limit = "max_ckr" if accept_ckr_bound is None else "both max_ckr and the bound that you accepted"
        return f"Its CKR bound is above {limit}. {next_step(figures)}"
    return None
