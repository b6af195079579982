"""`report.html`: one file, with its charts inside it."""

import io
from collections.abc import Sequence
from pathlib import Path

import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from sayso.evaluation.folder import Kind
from sayso.evaluation.rates import Curve
from sayso.evaluation.scoring import Results, scores_of, write_lists
from sayso.evaluation.summary import Summary, kind_masks
from sayso.schemas.outcomes import Verdict

_COLOURS: dict[str, str] = dict(zip(Kind, ("#0072b2", "#d55e00", "#009e73", "#cc79a7"), strict=True))
_DET_TICKS = np.array([0.01, 0.1, 1, 5, 20, 50])
_POINTS = 600  # along a curve; more would only make the file larger


def write_evaluation(results: Results, out: Path) -> Summary:
    """Write `scores.csv`, `endpoints.csv` and `report.html` in the folder `out`."""
    verdicts = results.verdicts()
    write_lists(results, verdicts, out)
    summary = Summary.of(results, verdicts)
    _write_report(results, verdicts, summary, out / "report.html")
    return summary


def _write_report(results: Results, verdicts: Sequence[Verdict], summary: Summary, path: Path) -> None:
    curves = {kind: thinned(row.curve) for kind, row in summary.kinds.items() if row.curve and kind in _COLOURS}
    threshold = results.engine.calibration.threshold
    charts = [_histograms(results, verdicts, threshold)]
    if curves:
        charts = [_det(curves), *charts, _rates(curves, threshold)]
    pages = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    page = pages.get_template("report.html").render(results=results, summary=summary, charts=map(to_svg, charts))
    path.write_text(page, encoding="utf-8")


def thinned(curve: Curve) -> Curve:
    travelled = np.log(curve.misses + 1e-5) - np.log(curve.false_accepts + 1e-5)
    keep = np.unique(
        np.searchsorted(travelled, np.linspace(travelled[0], travelled[-1], _POINTS)).clip(max=len(travelled) - 1)
    )
    return Curve(*(values[keep] for values in curve))


def new_axes(title: str, across: str, up: str) -> Axes:
    axes = Figure(figsize=(5.2, 4.2), layout="constrained").add_subplot(title=title, xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8e8e8")
    axes.set_axisbelow(True)
    return axes


def _det(curves: dict[str, Curve]) -> Axes:
    axes = new_axes("Detection error trade-off", "False accepts (%)", "False rejects (%)")
    for kind, curve in curves.items():
        across, up = ndtri(np.clip([curve.false_accepts, curve.misses], 1e-6, 1 - 1e-6))
        axes.plot(across, up, color=_COLOURS[kind], label=kind)
    ticks, labels = ndtri(_DET_TICKS / 100), [f"{tick:g}" for tick in _DET_TICKS]
    axes.set(
        xlim=ticks[[0, -1]], ylim=ticks[[0, -1]], xticks=ticks, yticks=ticks, xticklabels=labels, yticklabels=labels
    )
    return axes


def _histograms(results: Results, verdicts: Sequence[Verdict], threshold: float) -> Axes:
    axes, scores = new_axes("Scores", "Log-likelihood ratio", "Density"), scores_of(verdicts)
    scored, masks = np.isfinite(scores), kind_masks(results.folder.trials)
    bins = np.histogram_bin_edges(np.append(scores[scored], threshold), 60).tolist()
    for kind, mask in ({k: m for k, m in masks.items() if k in _COLOURS} or {"all trials": scored}).items():
        if (mask & scored).any():
            axes.hist(
                scores[mask & scored],
                bins,
                density=True,
                histtype="stepfilled",
                alpha=0.5,
                color=_COLOURS.get(kind),
                label=kind,
            )
    axes.axvline(threshold, color="black", linestyle="--", label="threshold")
    return axes


def _rates(curves: dict[str, Curve], threshold: float) -> Axes:
    axes = new_axes("FAR and FRR against the threshold", "Threshold", "Rate (%)")
    first = next(iter(curves.values()))
    axes.plot(first.thresholds, 100 * first.misses, color=_COLOURS[Kind.TARGET], label="FRR")
    for kind, curve in curves.items():
        axes.plot(curve.thresholds, 100 * curve.false_accepts, color=_COLOURS[kind], label=f"FAR, {kind}")
    axes.axvline(threshold, color="black", linestyle="--", label="threshold")
    axes.set(yscale="log", ylim=(0.005, 100))
    axes.yaxis.set_major_formatter("{x:g}")
    return axes


def to_svg(axes: Axes) -> str:
    axes.legend(frameon=False, fontsize="small")
    text, figure = io.StringIO(), axes.get_figure(root=True)
    if figure:
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]
