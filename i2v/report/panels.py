"""The parts of the page that need no script."""

from collections.abc import Iterable
from html import escape
from typing import Any

import numpy as np

from i2v.evaluation.results import BASELINES, TITLES, Evaluation, Task

_MOST_POINTS = 500
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 350, 10, 170  # the plot within its 360 by 200 picture


def element(tag: str, text: object, attributes: str = "") -> str:
    return f"<{tag} {attributes}>{escape(str(text))}</{tag}>"


def loss_panel(history: list[dict[str, Any]]) -> str:
    if not history:
        return element("p", "The model has no record of its training.")
    losses = np.array([epoch["loss"] for epoch in history], float)
    low, high = losses.min(), losses.max()
    if high - low < 0.01:
        low, high = low - 0.01, high + 0.01

    def x(epoch: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * (epoch / (len(losses) - 1) if len(losses) > 1 else 0.5)

    def y(loss: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * (loss - low) / (high - low)

    parts = []
    for loss in np.linspace(low, high, 4):
        parts.append(f'<path class="grid" d="M{_LEFT} {y(loss):.1f}H{_RIGHT}"/>')
        parts.append(
            element("text", f"{loss:.3f}", f'x="{_LEFT - 6}" y="{y(loss) + 4:.1f}" text-anchor="end"')
        )
    for epoch in _spread(len(losses), 5):
        parts.append(
            element("text", epoch + 1, f'x="{x(epoch):.1f}" y="{_BOTTOM + 20}" text-anchor="middle"')
        )
    points = " ".join(
        f"{x(epoch):.1f},{y(losses[epoch]):.1f}" for epoch in _spread(len(losses), _MOST_POINTS)
    )
    parts.append(
        f'<polyline points="{points}"/><circle cx="{x(len(losses) - 1):.1f}" cy="{y(losses[-1]):.1f}" r="3"/>'
    )
    seconds = sum(epoch["seconds"] for epoch in history)
    caption = f"The mean loss of a pair in each epoch. It ended at {losses[-1]:.3f}, after {seconds:,.1f} s."
    picture = f'<svg viewBox="0 0 360 200" role="img" aria-label="Loss by epoch">{"".join(parts)}</svg>'
    return picture + element("p", caption, 'class="note"')


def _spread(n: int, most: int) -> list[int]:
    return np.unique(np.linspace(0, n - 1, most).round().astype(int)).tolist()


def recall_panel(evaluation: Evaluation | None) -> str:
    if evaluation is None:
        return (
            "<p>Not measured: a model keeps no sessions. To see its recall beside the baselines', give the "
            "sessions too:</p><p><code>i2v report MODEL INPUT -o FILE.html</code></p>"
        )
    charts = "".join(_bars(name, task) for name, task in evaluation.tasks.items())
    return f'<div class="charts">{charts}</div>' + element("p", " ".join(evaluation.notes), 'class="note"')


def _bars(name: str, task: Task) -> str:
    scale = 100 / max(1e-9, *(scores.recall.high for scores in task.methods.values()))
    rows = []
    for method, scores in task.methods.items():
        recall, kind = scores.recall, "baseline" if method in BASELINES else "model"
        rows.append(
            f'{element("span", method)}<span class="track">'
            f'<span class="{kind}" style="width:{recall.value * scale:.1f}%"></span>'
            f'<span class="interval" style="left:{recall.low * scale:.1f}%;'
            f'width:{(recall.high - recall.low) * scale:.1f}%"></span>'
            f"</span><span>{recall.value:.3f}</span>"
        )
    title, verdict = (
        element("h3", TITLES[name]),
        element("p", task.verdict(), 'class="note"'),
    )
    return f'<div>{title}<div class="bars">{"".join(rows)}</div>{verdict}</div>'


def details_panel(evaluation: Evaluation | None, settings: dict[str, Any]) -> str:
    parts = []
    if evaluation is not None:
        for name, task in evaluation.tasks.items():
            header, *rows = task.table(evaluation.k)
            table = _row("th", header) + "".join(_row("td", row) for row in rows)
            parts += [element("h3", TITLES[name]), element("p", task.account(), 'class="note"')]
            parts.append(f'<div class="scrolls"><table>{table}</table></div>')
        bands = "Head, middle and tail are recall by the target's popularity; each has a third of the events."
        parts.append(
            element("p", f"{bands} Coverage is the share of items ever recommended.", 'class="note"')
        )
    listed = ", ".join(f"{name}={value!r}" for name, value in settings.items() if value is not None)
    return "".join([*parts, element("h3", "Settings"), element("code", listed)])


def _row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(element(tag, cell) for cell in cells)}</tr>"
