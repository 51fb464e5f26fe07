"""The report's figures, as data addresses for `<img>`."""

import base64
import io
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cropward_robot.images import as_jpeg
from ensemble.assessment import Assessment
from ensemble.outcome import BaselineOutcome, Curves, EnsembleOutcome

ERRORS = {"moderate": "#9aa5b1", "minor": "#7fb3d5", "considerable": "#f0b429", "dangerous": "#c62828"}


def picture(pixels: np.ndarray) -> str:
    return _address("image/jpeg", as_jpeg(pixels))


def trade_off(assessment: Assessment) -> str:
    """Weed removal against CKR as the threshold moves."""
    figure, axes = _axes("Crop killing rate (%)", "Weed removal (%)")
    for (label, rates), colour in zip(reversed(assessment.trade_offs.items()), ("#2e7d32", "#9aa5b1"), strict=False):
        axes.plot(*(100 * rate for rate in rates), color=colour, label=label)
    figures = assessment.figures
    ckr, removal, bound = (100 * figures[key] for key in ("ckr", "weed_removal", "ckr_upper_bound"))
    axes.plot([ckr, bound], [removal] * 2, ":|", color="#c62828", label="95% bound")
    axes.plot(ckr, removal, "o", color="#c62828", label="chosen point")
    right = max(10, min(1.2 * bound, 20), 1.2 * ckr)
    axes.set(xlim=(-0.03 * right, right), ylim=(max(0, min(70, removal - 15)), 101))
    axes.legend(loc="lower right", fontsize=8)
    return _svg(figure)


def training(labels: Iterable[str], curves: Iterable[Curves]) -> str:
    figure, axes = _axes("Epochs", "Validation accuracy (%)")
    for label, curve in zip(labels, curves, strict=True):
        axes.plot(curve["epoch"], 100 * np.array(curve["val_accuracy"]), ".-", label=label)
    axes.legend(loc="lower right", fontsize=8)
    return _svg(figure)


def accuracy_against_recall(first: EnsembleOutcome, baselines: Sequence[BaselineOutcome]) -> str:
    figure, axes = _axes("Accuracy (%)", "Crop recall (%)")
    members = zip(first.about["members"], first.assessment.member_scores, strict=True)
    points = [(member["family"], scores.model_dump(), "o") for member, scores in members]
    for label, scores, marker in [*points, *((each.name, each.scores, "x") for each in baselines)]:
        axes.plot(100 * scores["accuracy"], 100 * scores["crop_recall"], marker, label=label)
    axes.legend(fontsize=7, ncols=2)
    return _svg(figure)


def error_kinds(outcomes: Sequence[EnsembleOutcome]) -> str:
    figure, axes = _axes("Errors of the vote (% of plants)", "")
    figure.subplots_adjust(left=0.25)
    left = np.zeros(len(outcomes))
    for kind, colour in ERRORS.items():
        widths = [100 * getattr(each.assessment.vote_scores, f"error_{kind}") for each in outcomes]
        axes.barh([each.configuration for each in outcomes], widths, left=left, color=colour, label=kind)
        left += widths
    axes.set_xlim(0, 1.45 * max(left.max(), 1))
    axes.legend(fontsize=8)
    return _svg(figure)


def roc(scores: Sequence[dict[str, Any]]) -> str:
    """A colour for each model. True labels are dashed."""
    figure, axes = _axes("Crop called weed (%)", "Weeds found (%)")
    models = list(dict.fromkeys(score["model"] for score in scores))
    for score in scores:
        style = {"label": score["model"]} if score["labels"] == "automatic" else {"linestyle": "--"}
        axes.plot(100 * np.array(score["roc"]), color=f"C{models.index(score['model'])}", **style)
    axes.legend(loc="lower right", fontsize=8, title="Dashed: true labels", title_fontsize=8)
    return _svg(figure)


def _axes(x: str, y: str) -> tuple[Figure, Axes]:
    figure = Figure((5.2, 3.4))
    axes = figure.add_subplot(xlabel=x, ylabel=y, axisbelow=True)
    figure.subplots_adjust(0.13, 0.15, 0.97, 0.97)
    axes.grid(color="#e4e7eb")
    return figure, axes


def _svg(figure: Figure) -> str:
    buffer = io.BytesIO()
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(buffer, format="svg")
    return _address("image/svg+xml", buffer.getvalue())


def _address(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
