"""Charts as SVG."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from .._stats import Estimate

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "miragebench",
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def growth(panels: Mapping[str, Mapping[str, Sequence[Estimate]]], caption: str) -> str:
    """One panel a measure and one line an arm, over the rounds."""
    with _drawing(len(panels), caption) as drawing:
        for axes, (title, lines) in zip(drawing.axes, panels.items(), strict=True):
            for colour, (name, series) in zip(_COLOURS, lines.items(), strict=False):
                rounds = range(1, len(series) + 1)
                axes.plot(rounds, [e.value for e in series], "o-", color=colour, label=name, markersize=4)
                if all(e.low is not None for e in series):
                    axes.fill_between(
                        rounds,
                        [e.low for e in series],
                        [e.high for e in series],
                        color=colour,
                        alpha=0.12,
                        linewidth=0,
                    )
            axes.set(title=title, xlabel="Round", ylabel="Memories a persona", ylim=(0, None))
        drawing.axes[0].legend()
    return drawing.svg


def tradeoff(
    arms: Mapping[str, tuple[Estimate, Estimate]],
    curve: Sequence[Sequence[float]],
    target: tuple[float, float],
    caption: str,
) -> str:
    """Each arm's unsupported memories against its true ones kept. `curve` has a threshold before the two."""
    from matplotlib.ticker import PercentFormatter

    def spread(estimate: Estimate) -> Any:
        value, low, high = estimate.value, estimate.low, estimate.high
        return (
            None
            if value is None or low is None or high is None
            else [[max(value - low, 0)], [max(high - value, 0)]]
        )

    with _drawing(1, caption, width=7.5, height=4.6) as drawing:
        (axes,) = drawing.axes
        axes.fill_between([0, target[0]], target[1], 1, color="#f0e442", linewidth=0, label="Target")
        if curve:
            _, unsupported, kept = zip(*curve, strict=True)
            axes.plot(
                unsupported,
                kept,
                color="#777777",
                linewidth=1.2,
                label="The guard's judge, at every threshold",
            )
        for colour, mark, (name, (x, y)) in zip(_COLOURS, "sDo^", arms.items(), strict=False):
            axes.errorbar(
                x.value, y.value, spread(y), spread(x), mark, color=colour, label=name, linewidth=1.2
            )
        axes.set(xlabel="Unsupported memories a persona (fewer is better)", ylabel="True memories kept")
        axes.set(xlim=(0, None), ylim=(0, max(1.03, axes.get_ylim()[1])))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend(loc="lower right")
    return drawing.svg


def bars(groups: Mapping[str, Mapping[str, Estimate]], label: str, caption: str) -> str:
    """For each category, one bar a group, with its interval."""
    with _drawing(1, caption, width=12) as drawing:
        (axes,), width = drawing.axes, 0.8 / len(groups)
        for number, (name, estimates) in enumerate(groups.items()):
            known = [
                (place - 0.4 + width * (number + 0.5), e)
                for place, e in enumerate(estimates.values())
                if e.value is not None
            ]
            axes.bar(
                [x for x, _ in known], [e.value for _, e in known], width, label=name, color=_colour(number)
            )
            for x, estimate in known:
                if estimate.low is not None:
                    axes.vlines(x, estimate.low, estimate.high, color="#222222", linewidth=1)
            axes.set_xticks(range(len(estimates)), [category.replace("_", "\n") for category in estimates])
        axes.set(ylabel=label, ylim=(0, 1))
        axes.legend(fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    return drawing.svg


def scatter(points: Mapping[str, tuple[float, float]], labels: tuple[str, str], caption: str) -> str:
    with _drawing(1, caption, width=7) as drawing:
        (axes,) = drawing.axes
        axes.plot([0, 1], [0, 1], ":", color="#999999")
        for number, (name, point) in enumerate(points.items()):
            axes.plot(
                *point, "os"[number // len(_COLOURS) % 2], color=_colour(number), label=name, clip_on=False
            )
        axes.set(xlabel=labels[0], ylabel=labels[1], xlim=(0, 1), ylim=(0, 1), aspect=1)
        axes.legend(fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    return drawing.svg


def curves(lines: Mapping[str, tuple[Sequence[Sequence[float]], tuple[float, float]]], caption: str) -> str:
    """Each filter's curve, and the point of its own decision."""
    with _drawing(1, caption, width=5.5) as drawing:
        (axes,) = drawing.axes
        for colour, (name, (curve, point)) in zip(_COLOURS[1:], lines.items(), strict=False):
            axes.plot(*zip(*curve, strict=True), color=colour, label=name, clip_on=False)
            axes.plot(*point, "o", color=colour, clip_on=False)
        axes.set(xlabel="False let through", ylabel="True kept", xlim=(0, 1), ylim=(0, 1))
        axes.legend(loc="lower right")
    return drawing.svg


def _colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


class _Canvas:
    axes: Any
    svg = ""


@contextmanager
def _drawing(panels: int, caption: str, width: float = 4.2, height: float = 3.7) -> Iterator[_Canvas]:
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure, canvas = Figure((width * panels, height), layout="constrained"), _Canvas()
        canvas.axes = figure.subplots(1, panels, squeeze=False)[0]
        # Inside the picture, so that it travels with it.
        figure.supxlabel(caption, fontsize=8, color="#555555")
        yield canvas
        text = io.StringIO()
        figure.savefig(
            text, format="svg", metadata={"Date": None, "Creator": None, "Type": None, "Format": None}
        )
        canvas.svg = text.getvalue()[text.getvalue().index("<svg") :]
