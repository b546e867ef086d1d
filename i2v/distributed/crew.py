"""The workers that hold replicas, as the driver sees them: bringing them into step, and a round on them."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator
from typing import Any

from i2v.distributed import tasks
from i2v.distributed.cluster import Cluster, Future
from i2v.distributed.replica import EMPTY
from i2v.distributed.rounds import Round
from i2v.distributed.shards import Shards
from i2v.distributed.tasks import Run
from i2v.distributed.weights import Weights
from i2v.training import Progress

_BLOCKS_AT_ONCE = 8
_BYTES_A_MERGER = 1 << 23  # of a table. Less is not worth the task for each shard that a merger adds.


class Crew:
    """Any method may raise WorkerLostError. Call `forget`, and then `muster` finds what is left."""

    def __init__(self, cluster: Cluster, run: Run, shards: Shards, weights: Weights) -> None:
        """`weights` are the driver's."""
        self._cluster, self._run, self._shards, self._weights = cluster, run, shards, weights
        self._anchors: list[Future] = []  # which keep the replicas
        self._versions: dict[str, int] = {}  # by worker

    @property
    def size(self) -> int:
        return len(set(self._shards.homes))

    def forget(self) -> None:
        self._versions = {}

    def muster(self, fall_back: Callable[[], int]) -> int:
        """Give each shard a worker, and each of those the newest replica. Returns its version.

        If no worker has one, `fall_back` fills the driver's weights and gives their version, or 0 for none.
        """
        self._assign()
        self._survey(set(self._shards.homes))
        if (newest := max(self._versions.values())) == EMPTY:
            if newest := fall_back():
                self._load(self._shards.homes[:1], newest, self._weights.block)
            else:
                self._on_each(list(self._versions), tasks.begin)
                self._versions = dict.fromkeys(self._versions, 0)
        if behind := [worker for worker, version in self._versions.items() if version != newest]:
            self._load(behind, newest, self._exporter(newest))
        return newest

    def _assign(self) -> None:
        """Shards stay where they are, unless their worker is gone or another one has fewer."""
        shards = self._shards
        loads = Counter(dict.fromkeys(self._cluster.workers(), 0))
        loads.update(home for home in shards.homes if home in loads)
        for index, home in enumerate(shards.homes):
            idlest = min(loads, key=loads.__getitem__)
            if home not in loads or loads[home] > loads[idlest] + 1:
                loads.subtract([home] if home in loads else [])
                loads[idlest] += 1
                shards.homes[index] = idlest
                # Dask would drop a second copy of the shard between rounds, and send it again for each.
                shards.futures[index] = self._cluster.submit(_same, shards.futures[index], near=idlest)

    def _survey(self, workers: set[str]) -> None:
        if workers != self._versions.keys():
            ordered = sorted(workers)
            anchors = [self._cluster.submit_on(worker, tasks.open_replica, self._run) for worker in ordered]
            self._versions = dict(zip(ordered, self._cluster.results(anchors, workers), strict=True))
            self._anchors = anchors

    def _on_each(self, workers: list[str], task: Callable[..., None], *args: Any) -> None:
        futures = [self._cluster.submit_on(worker, task, self._run, *args) for worker in workers]
        self._cluster.results(futures, self._versions)

    def _exporter(self, version: int) -> Callable[[slice], Future]:
        holders = [worker for worker, own in self._versions.items() if own == version]

        def export(rows: slice) -> Future:
            holders.append(holder := holders.pop(0))
            return self._cluster.submit_on(holder, tasks.export_block, self._run, version, rows)

        return export

    def _batches(self) -> Iterator[list[slice]]:
        blocks = self._weights.blocks()
        return (blocks[at : at + _BLOCKS_AT_ONCE] for at in range(0, len(blocks), _BLOCKS_AT_ONCE))

    def _load(self, workers: list[str], version: int, block_of: Callable[[slice], Any]) -> None:
        for batch in self._batches():
            loads = [
                self._cluster.submit_on(worker, tasks.load_block, self._run, block, rows)
                for rows, block in zip(batch, map(block_of, batch), strict=True)
                for worker in workers
            ]
            self._cluster.results(loads, self._versions)
        self._on_each(workers, tasks.mark_loaded, version)
        self._versions |= dict.fromkeys(workers, version)

    def download(self, version: int) -> bool:
        """Fill the driver's weights, if any worker has this version."""
        self._survey(set(self._shards.homes) & set(self._cluster.client.nthreads()))
        if version not in self._versions.values():
            return False
        export = self._exporter(version)
        for batch in self._batches():
            blocks = self._cluster.results([export(rows) for rows in batch], self._versions)
            for rows, block in zip(batch, blocks, strict=True):
                self._weights.fill(block, rows)
        return True

    def train(self, step: Round, sums_by_round: dict[int, list[Progress]]) -> Generator[None, None, None]:
        """Yields only while every replica is still as the last round left it.

        The shards' sums are noted before any replica moves on, since the round counts if one of them does.
        """
        workers = list(self._versions)
        sums, merged = self._trained_and_merged(step, workers)
        try:
            sums_by_round[step.number] = yield from self._cluster.watch(sums, workers, also=merged)
            self._on_each(workers, tasks.apply, step.number, merged)
        except BaseException:
            self._cluster.release(merged)
            raise
        self._versions = dict.fromkeys(workers, step.number + 1)

    def _trained_and_merged(self, step: Round, workers: list[str]) -> tuple[list[Future], list[Future]]:
        """Each merger takes some of the rows. The futures between are dropped, for Dask to free."""
        on, run, shards = self._cluster.submit_on, self._run, self._shards
        mergers = workers[: -(-self._weights.inputs.nbytes // _BYTES_A_MERGER)]
        results = []  # by shard: its changes for each merger, and then its sums
        for index, (shard, home) in enumerate(zip(shards.futures, shards.homes, strict=True)):
            trained = on(home, tasks.train, run, step, index, len(mergers), shard, shards.vocabulary)
            results.append(self._cluster.split_on(home, trained, len(mergers) + 1))
        merged = [
            on(worker, tasks.merge, run, step.number, [own[index] for own in results])
            for index, worker in enumerate(mergers)
        ]
        return [own[-1] for own in results], merged


def _same(value: Any) -> Any:
    return value
