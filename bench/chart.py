"""Draws docs/recall-time.png: recall@20 of `similar` on Diginetica against training time, beside gensim.

Each point is one run with its own number of epochs. i2v's time is its whole `fit`, and gensim's its training
alone. Run it on an idle machine. workloads.py credits the data.
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from peers import Bench
from workloads import similar_recall

import i2v

GENSIM, EQUAL, DEFAULTS = "gensim", "i2v at gensim's settings", "i2v's defaults"
EPOCHS = {GENSIM: (1, 2, 5, 10), EQUAL: (1, 2, 5, 10, 20), DEFAULTS: (1, 2, 5, 10, 20)}
COLOURS = {GENSIM: "#666666", EQUAL: "#e69f00", DEFAULTS: "#0072b2"}
DATA = "diginetica"

Point = tuple[int, float, float]  # epochs, seconds, recall


def measure(bench: Bench, line: str, epochs: int) -> Point:
    if line == GENSIM:
        model, _ = bench.gensim(DATA, epochs=epochs)
        keys, vectors, seconds = model.wv.index_to_key, model.wv.vectors, model.total_train_time
    else:
        sessions = bench.sessions(DATA)
        fits: dict[str, Callable[[], Any]] = {
            EQUAL: lambda: bench.ours(sessions, epochs=epochs),
            DEFAULTS: lambda: i2v.Item2Vec(epochs=epochs, workers=bench.threads, progress=False).fit(
                sessions
            ),
        }
        started = time.perf_counter()
        model = fits[line]()
        seconds = time.perf_counter() - started
        keys, vectors = model.keys, model.vectors
    recall = similar_recall(keys, vectors, bench.data.steps(DATA))
    print(f"{line:<26}{epochs:3} epochs {seconds:6.2f} s  recall@20 {recall:.4f}", flush=True)
    return epochs, seconds, recall


def draw(lines: dict[str, list[Point]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for line in (line for line in reversed(EPOCHS) if line in lines):
        _, seconds, recalls = zip(*lines[line], strict=True)
        axes.plot(seconds, recalls, "o-", color=COLOURS[line], label=line, markersize=4)
        for epochs, *place in lines[line]:
            axes.annotate(str(epochs), place, (-4, 6), textcoords="offset points", ha="center", fontsize=8)
    axes.set(xscale="log", xlabel="Seconds of training (labels are epochs)", ylabel="Recall@20 of similar")
    axes.set(title="Diginetica", ylim=(0, 1.12 * axes.get_ylim()[1]))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False, loc="upper right")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shared", type=Path, default=Path("../shared"), help="holds data/")
    parser.add_argument(
        "--folder", type=Path, default=Path("build/bench"), help="keeps the data and the points"
    )
    parser.add_argument("--only", choices=["i2v", "gensim"], help="take the other's points from the last run")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "docs/recall-time.png")
    options = parser.parse_args()
    bench, kept = Bench(options), options.folder / "recall-time.json"
    lines = json.loads(kept.read_text()) if kept.exists() else {}
    for line, counts in EPOCHS.items():
        if line.startswith(options.only or ""):
            lines[line] = [measure(bench, line, epochs) for epochs in counts]
    kept.write_text(json.dumps(lines))
    draw(lines, options.output)


if __name__ == "__main__":
    main()
