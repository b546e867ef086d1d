"""Item2Vec side by side with gensim and with programs that take word2vec.c's flags.

Every run has 128 dimensions, window 5, 10 negatives, and gensim's other defaults. Run it on an idle machine.
"""

# ruff: noqa: E402
import os

for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they would hold gensim to a slower BLAS kernel
    os.environ.pop(variable, None)

import argparse
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
from gensim.models import Word2Vec
from workloads import SESSION_SETS, Workloads, similar_recall

import i2v
from i2v._core import INSTRUCTION_SETS

EQUAL = {"vector_size": 128, "window": 5, "negative": 10, "min_count": 1, "sample": 1e-3, "ns_exponent": 0.75}
FLAGS = (
    "-size 128 -window 5 -negative 10 -min-count 1 -sample 1e-3 -alpha 0.025 -cbow 0 -hs 0 -binary 1 -iter 1"
)
ROWS = ("epoch", "diginetica", "scaling", "reproducible", "quality", "defaults", "memory")


def show(label: str, text: str) -> None:
    print(f"  {label:<46}{text}", flush=True)


def training_seconds(model: i2v.Item2Vec) -> float:
    return sum(epoch["seconds"] for epoch in model.history)


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.threads = options, options.threads
        self.data = Workloads(options.shared, options.folder)
        self.sessions = cache(lambda name: i2v.read_sessions(self.data.path(name)))

    def ours(self, source, **settings) -> i2v.Item2Vec:
        settings = {**EQUAL, "optimizer": "sgd", "epochs": 1, "workers": self.threads, **settings}
        return i2v.Item2Vec(progress=False, **settings).fit(source)

    def rates(self, name: str, variants: dict[str, dict], repeats: int = 3) -> dict[str, float]:
        """Median events a second in training. Variants take turns, so that a busy moment hits them all."""
        sessions = self.sessions(name)

        def rate(isa: str = "", **settings) -> float:
            with mock.patch.dict(os.environ, I2V_ISA=isa):
                model = self.ours(sessions, **settings)
            return len(sessions.tokens) * len(model.history) / training_seconds(model)

        turns = [[rate(**settings) for settings in variants.values()] for _ in range(repeats)]
        return dict(zip(variants, np.median(turns, axis=0), strict=True))

    def gensim(self, name: str, **settings) -> tuple[Word2Vec, float]:
        """The model, and the seconds from file to vectors."""
        path, started = str(self.data.path(name)), time.perf_counter()
        settings = {**EQUAL, "sg": 1, "epochs": 1, "workers": self.threads, **settings}
        return Word2Vec(corpus_file=path, **settings), time.perf_counter() - started

    def peer_rate(self, command: str, name: str) -> float:
        """The rate that the program reports for training, less the line ends that it counts as words."""
        sessions = self.sessions(name)
        arguments = [*shlex.split(command), *FLAGS.split(), "-threads", str(self.threads), "-debug", "2"]
        with tempfile.TemporaryDirectory() as scratch:
            arguments += ["-train", self.data.path(name).resolve(), "-output", os.devnull]
            output = subprocess.run(arguments, cwd=scratch, capture_output=True, text=True, check=True).stdout
        per_thread, thousands = re.findall(r"Words(/thread)?/sec: ([\d.]+)k", output)[-1]
        words = float(thousands) * 1000 * (self.threads if per_thread else 1)
        return words * len(sessions.tokens) / (len(sessions.tokens) + len(sessions))

    def epoch(self) -> None:
        """One epoch on the large workload."""
        variants = {f"i2v SGD, {isa}": {"isa": isa} for isa in INSTRUCTION_SETS}
        ours = self.rates("large", variants | {"i2v Adagrad": {"optimizer": "adagrad"}})
        best = next(iter(ours.values()))
        wholes = []
        for _ in range(3):
            started = time.perf_counter()
            self.ours(self.data.path("large"))
            wholes.append(time.perf_counter() - started)
        model, whole = self.gensim("large")
        theirs = len(self.sessions("large").tokens) / model.total_train_time
        del model
        show("gensim", f"{theirs / 1e6:6.3f}M events/s")
        for label, rate in ours.items():
            show(
                label,
                f"{rate / 1e6:6.3f}M events/s  {rate / theirs:5.1f}x gensim  {rate / best:.0%} of the first",
            )
        seconds = statistics.median(wholes)
        show("from file to vectors", f"gensim {whole:.1f} s  i2v {seconds:.2f} s  {whole / seconds:.1f}x")
        for command in self.options.peer:
            rate = self.peer_rate(command, "large")
            show(
                Path(shlex.split(command)[0]).name, f"{rate / 1e6:6.3f}M events/s  i2v is {best / rate:.1f}x"
            )

    def diginetica(self) -> None:
        """Ten epochs on Diginetica, and the time to reach gensim's recall after ten."""
        sessions, steps = self.sessions("diginetica"), self.data.steps("diginetica")
        seconds = 10 * len(sessions.tokens) / self.rates("diginetica", {"": {"epochs": 10}})[""]
        model, _ = self.gensim("diginetica", epochs=10)
        theirs, goal = model.total_train_time, similar_recall(model.wv.index_to_key, model.wv.vectors, steps)
        show("ten epochs", f"gensim {theirs:.1f} s  i2v {seconds:.2f} s  {theirs / seconds:.1f}x")
        for epochs in range(1, 11):
            started = time.perf_counter()
            ours = i2v.Item2Vec(epochs=epochs, workers=self.threads, progress=False).fit(sessions)
            whole, seconds = time.perf_counter() - started, training_seconds(ours)
            recall = similar_recall(ours.keys, ours.vectors, steps)
            if recall >= goal:
                break
        show(
            f"default settings, epochs={epochs}",
            f"recall {recall:.3f} against {goal:.3f}; training {seconds:.2f} s, 1/{theirs / seconds:.0f} of "
            f"gensim's; whole fit {whole:.2f} s, 1/{theirs / whole:.0f}",
        )

    def scaling(self) -> None:
        """Several threads over one."""
        for name, extra in ("large", {}), ("hot", {}), ("hot", {"sample": 0}):
            rates = self.rates(name, {"one": {"workers": 1, **extra}, "all": extra})
            show(
                f"{name} {extra or ''}",
                f"{rates['one'] / 1e6:.2f}M to {rates['all'] / 1e6:.2f}M events/s  "
                f"{rates['all'] / rates['one']:.2f}x",
            )

    def reproducible(self) -> None:
        """Deterministic training on the large workload, beside Hogwild and gensim's one worker."""
        workers = {"one thread": 1, "all threads": self.threads, "four times as many": 4 * self.threads}
        variants = {label: {"deterministic": True, "workers": count} for label, count in workers.items()}
        rates = self.rates("large", variants | {"Hogwild": {}})
        if not self.options.without_gensim:
            rates["gensim, one worker"] = (
                len(self.sessions("large").tokens) / self.gensim("large", workers=1)[0].total_train_time
            )
        for label, rate in rates.items():
            show(
                label, f"{rate / 1e6:6.3f}M events/s  all threads are {rates['all threads'] / rate:.2f}x this"
            )

    def gensim_recall(self, name: str, epochs: int, seed: int) -> float:
        """Nothing is timed here, so the figure is kept between runs."""
        kept = self.options.folder / f"gensim-recall-{name}-{epochs}-{seed}.txt"
        if not kept.exists():
            vectors = self.gensim(name, epochs=epochs, seed=seed)[0].wv
            kept.write_text(str(similar_recall(vectors.index_to_key, vectors.vectors, self.data.steps(name))))
        return float(kept.read_text())

    def recall(self, name: str, model: i2v.Item2Vec) -> float:
        return similar_recall(model.keys, model.vectors, self.data.steps(name))

    def quality(self) -> None:
        """Recall@20 of the settings that are timed."""
        for name, epochs, seeds in [*((name, 10, (1, 2, 3)) for name in SESSION_SETS), ("large", 5, (1,))]:
            theirs = statistics.mean(self.gensim_recall(name, epochs, seed) for seed in seeds)
            ours = statistics.mean(
                self.recall(name, self.ours(self.sessions(name), epochs=epochs, seed=seed)) for seed in seeds
            )
            show(
                f"{name}, {epochs} epochs, seeds {seeds}",
                f"gensim {theirs:.4f}  i2v {ours:.4f}  {ours / theirs:.1%}",
            )

    def defaults(self) -> None:
        """Recall@20 and the time of a whole fit with default settings, Hogwild and deterministic."""
        for name in SESSION_SETS:
            for deterministic in False, True:
                started = time.perf_counter()
                model = i2v.Item2Vec(workers=self.threads, deterministic=deterministic, progress=False).fit(
                    self.sessions(name)
                )
                seconds = time.perf_counter() - started
                rest = (
                    f"{seconds / training_seconds(model) - 1:.0%} more than its {len(model.history)} epochs"
                )
                show(f"{name}, {deterministic=}", f"{self.recall(name, model):.4f}  {seconds:.1f} s, {rest}")

    def memory(self) -> None:
        """The peak memory of a process that reads the large workload and fits it."""
        path, sessions = self.data.path("large"), self.sessions("large")
        code = f"import i2v, sys; i2v.Item2Vec(epochs=1, workers={self.threads}).fit(sys.argv[1])\n"
        code += "print(open('/proc/self/status').read())"
        status = subprocess.run(
            [sys.executable, "-c", code, path], capture_output=True, text=True, check=True
        ).stdout
        peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024
        items = len(sessions.keys)
        allowed = (
            1.1 * 2 * 4 * 128 * items + 4 * len(sessions.tokens) + 8 * len(sessions) + 150 * items + 300e6
        )
        show(
            "peak",
            f"{peak / 1e9:.2f} GB; the budget is {allowed / 1e9:.2f} GB, "
            f"and {200 * items / 1e9:.2f} GB more for co-visitations",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"), help="holds data/ and tools/")
    parser.add_argument("--folder", type=Path, default=Path("build/bench"), help="keeps generated workloads")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument(
        "--peer", action="append", default=[], help="an absolute path, and any flags of its own"
    )
    parser.add_argument("--without-gensim", action="store_true", help="in the row `reproducible`")
    options = parser.parse_args()
    bench = Bench(options)
    for row in options.rows:
        print(getattr(bench, row).__doc__, flush=True)
        getattr(bench, row)()


if __name__ == "__main__":
    main()
