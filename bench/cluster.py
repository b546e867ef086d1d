"""Training on a Dask cluster of processes on this machine, beside training without one.

    recall   `similar` on the session sets, with i2v's merge and with plain averaging
    speed    two workers of one thread against one thread, with the bytes that they send

The data is credited in workloads.py. Bytes are counted on loopback, so nothing else should use it.
"""

import argparse
import itertools
import resource
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
from workloads import SESSION_SETS, Workloads, similar_recall

import i2v
from i2v.distributed import fit, fitting, statistics
from i2v.distributed.crew import Crew
from i2v.distributed.local import local_client
from i2v.distributed.replica import Changes, Replica
from i2v.distributed.trainer import ClusterTrainer

SPEED_SESSIONS = 10_000_000  # the first of the full job: 100M events of 2M items


def average_instead() -> None:
    """On a worker: every shard's change is applied, divided by the number of shards."""

    def divided(records: np.ndarray, shards: int) -> np.ndarray:
        records = records.copy()
        records[:, 4:12] = (records[:, 4:12].copy().view(np.float32) / shards).view(np.uint8)
        return records

    def merged(self: Replica, changes: list[Changes]) -> Changes:
        blocks = [
            [divided(table, len(changes)) for table in block] for own in changes for block in own.records
        ]
        return Changes(blocks, np.concatenate([own.met for own in changes]))

    Replica.merged = merged


def recall(workloads: Workloads, args: argparse.Namespace) -> None:
    def score(name: str, model: i2v.Item2Vec) -> float:
        return float(similar_recall(list(model.keys), model.vectors, workloads.steps(name)))

    settings = {"workers": 1, "seed": args.seed, "optimizer": args.optimizer, "progress": False}
    alone = {name: score(name, i2v.Item2Vec(**settings).fit(workloads.path(name))) for name in args.sets}
    print("One machine:", {name: round(value, 4) for name, value in alone.items()}, flush=True)
    for workers, merge in itertools.product(args.workers, args.merges):
        with local_client(workers, 1) as client:
            if merge == "average":
                client.run(average_instead)
            for name in args.sets:
                value = score(name, fit(i2v.Item2Vec(**settings), workloads.path(name), client=client))
                print(
                    f"{name}, {workers} workers, {merge}: {value:.4f} ({value / alone[name]:.1%})", flush=True
                )


def loopback_bytes() -> int:
    return sum(
        own.bytes_sent for name, own in psutil.net_io_counters(pernic=True).items() if name in ("lo", "lo0")
    )


class Steps:
    """The seconds and bytes of each call of some functions."""

    def __init__(self) -> None:
        self.calls: dict[str, list[tuple[float, int]]] = defaultdict(list)

    @contextmanager
    def measuring(self, label: str) -> Iterator[None]:
        started, sent = time.perf_counter(), loopback_bytes()
        yield
        self.calls[label].append((time.perf_counter() - started, loopback_bytes() - sent))

    def watch(self, owner: object, name: str, label: str) -> None:
        mock.patch.object(owner, name, self.measuring(label)(getattr(owner, name))).start()

    def watch_rounds(self) -> None:
        usual = Crew.train

        def train(*args: object) -> Iterator[None]:
            with self.measuring("round"):
                yield from usual(*args)
            print(
                f"  the kernel took {max(own.seconds for own in args[2][args[1].number]):.1f} s", flush=True
            )

        mock.patch.object(Crew, "train", train).start()


def speed(workloads: Workloads, args: argparse.Namespace) -> None:
    if not (path := workloads.folder / f"full_{args.sessions}.txt").exists():
        with open(workloads.path("full"), "rb") as lines, i2v.files.atomic_output(path) as first:
            first.writelines(itertools.islice(lines, args.sessions))

    def report(label: str, model: i2v.Item2Vec, seconds: float) -> None:
        epochs = ", ".join(f"{epoch['seconds']:.1f}" for epoch in model.history)
        print(
            f"{label}: {model.history[0]['events']:,} events, {len(model):,} items, "
            f"{seconds:.1f} s; epochs {epochs}"
        )
        if args.check:
            print(f"  recall {similar_recall(list(model.keys), model.vectors, workloads.steps('full')):.4f}")

    settings = {"workers": 1, "epochs": args.epochs, "progress": False}
    if 1 in args.workers:
        started = time.perf_counter()
        model = i2v.Item2Vec(**settings).fit(i2v.read_sessions(path, workers=1))
        report("One thread, no cluster", model, time.perf_counter() - started)
    if 2 in args.workers:
        steps = Steps()
        steps.watch(fitting, "_read", "reading and vocabulary")
        steps.watch(statistics, "count_items", "shards and item counts")
        steps.watch(statistics, "count_covisits", "co-visitations")
        steps.watch(ClusterTrainer, "finish", "tables to the driver")
        steps.watch(fitting.fitting, "finish_vectors", "smoothing")
        steps.watch_rounds()
        with steps.measuring("all"):
            model = fit(i2v.Item2Vec(**settings), path, 2)
        report("Two workers", model, steps.calls["all"][0][0])
        for label, calls in steps.calls.items():
            print(
                f"  {label}:",
                ", ".join(f"{seconds:.1f} s and {sent / 1e6:,.0f} MB" for seconds, sent in calls),
            )
        print(f"  a worker's peak: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024e-9:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=["recall", "speed"])
    parser.add_argument("--shared", type=Path, required=True)
    parser.add_argument("--folder", type=Path, default=Path("build/bench"), help="keeps generated files")
    parser.add_argument(
        "--workers", type=int, nargs="+", help="recall: 2 4 8; speed: 1 2, where 1 is no cluster"
    )
    parser.add_argument("--sets", nargs="+", default=SESSION_SETS, choices=SESSION_SETS)
    parser.add_argument("--merges", nargs="+", default=["i2v", "average"], choices=["i2v", "average"])
    parser.add_argument("--optimizer", default="adagrad")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sessions", type=int, default=SPEED_SESSIONS)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--check", action="store_true", help="speed: also measure recall on fresh sessions")
    arguments = parser.parse_args()
    arguments.workers = arguments.workers or {"recall": [2, 4, 8], "speed": [1, 2]}[arguments.part]
    {"recall": recall, "speed": speed}[arguments.part](
        Workloads(arguments.shared, arguments.folder), arguments
    )
