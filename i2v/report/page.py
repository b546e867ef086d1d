"""Putting the page together."""

import base64
import hashlib
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from i2v.errors import InputError
from i2v.evaluation import Evaluation
from i2v.files import PathLike, atomic_output, require_writable
from i2v.item_model import ItemModel
from i2v.report.panels import details_panel, loss_panel, recall_panel
from i2v.report.sample import Sample


def write_report(
    model: Any,
    path: PathLike,
    *,
    catalog: Any = None,
    evaluation: Evaluation | None = None,
    title: str = "i2v report",
) -> None:
    """Write one HTML page of under 20 MB that loads nothing else.

    Args:
        model: A trained model.
        path: The file to write.
        catalog: What `read_catalog` returned. Its first text column gives the titles.
        evaluation: What `evaluate` returned, for the recall panel.
        title: The page's heading.
    """
    if not isinstance(model, ItemModel):
        raise InputError(f"a report is about a model such as Item2Vec, not a {type(model).__name__}")
    items = model.store.items
    require_writable(path)
    sample, learned = Sample(model, catalog), int(items.learned.sum())
    template, style, script = (
        (files("i2v.report") / f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    page = Template(template).substitute(
        title=escape(title),
        summary=f"{int(items.counts.sum()):,} events, {len(items):,} items, "
        f"{learned:,} learned vectors of {model.vectors.shape[1]} numbers",
        mapped=_sampled(sample.mapped, learned),
        listed=_sampled(sample.listed, learned),
        loss=loss_panel(getattr(model, "history", [])),
        cutoff="" if evaluation is None else f"@{evaluation.k}",
        recall=recall_panel(evaluation),
        details=details_panel(evaluation, getattr(model, "trained_with", {})),
        data=sample.json,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with atomic_output(path) as stream:
        stream.write(page.encode(errors="replace"))


def _sampled(shown: int, learned: int) -> str:
    if shown == learned:
        return f"all {learned:,} items with a vector"
    return f"a sample of {shown:,} of the {learned:,} items with a vector (half most frequent, half random)"
