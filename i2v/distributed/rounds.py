"""When the replicas merge. It follows from the data and the number of shards, never from the cluster."""

from dataclasses import dataclass
from itertools import pairwise
from types import SimpleNamespace

from i2v.training import Schedule
from i2v.training.trainer import derive_seed

EVENTS_PER_ROW = 64
_WORTH_A_ROUND = 1 << 15  # events. Fewer take far less time to train than to schedule.


@dataclass(frozen=True)
class Round:
    """Every shard trains the same share of itself, and then their changes are merged."""

    number: int  # in the whole run
    epoch: int
    start: int  # the share is from start / events to end / events
    end: int
    events: int

    def events_of(self, shard_events: int) -> tuple[int, int]:
        return shard_events * self.start // self.events, shard_events * self.end // self.events

    def schedule(self, settings: SimpleNamespace, shard: int) -> Schedule:
        """The round as one epoch."""
        whole = Schedule(settings.epochs, settings.alpha, settings.min_alpha, settings.seed)
        first, last = whole.rate(self.epoch), whole.rate(self.epoch + 1)
        start, end = (first + (last - first) * at / self.events for at in (self.start, self.end))
        return Schedule(1, start, end, derive_seed(settings.seed, "round", self.number, "shard", shard))


def plan_rounds(events: int, n_rows: int, shards: int, settings: SimpleNamespace) -> list[Round]:
    """A replica misses what the others learn in a round, so more shards need shorter rounds.

    The first rounds are shorter still. Replicas that learn much from a random start learn it in
    directions of their own, which no merge can reconcile.
    """
    # The most that a shard trains in a round. The floors bound the share of scheduling, for few items.
    if settings.optimizer == "adagrad":
        shard_events = max(EVENTS_PER_ROW * n_rows, 1 << 20)
    else:  # nothing shortens SGD's steps on a busy row, so all the other shards together get as many
        shard_events = max(EVENTS_PER_ROW * n_rows // max(1, shards - 1), 1 << 14)
    usual = (shards + 1) // 2
    useful = max(12, min(4 * settings.epochs, events * settings.epochs // _WORTH_A_ROUND))
    cheap = min(useful, (1 << 22) // n_rows)  # few items cost little to merge
    in_all = max(3 * usual, cheap)  # however few the epochs
    per_epoch = max(usual, -(-in_all // settings.epochs), -(-events // (shards * shard_events)))
    cuts = {events * cut // per_epoch for cut in range(per_epoch + 1)}
    early = {events // per_epoch >> halvings for halvings in range((shards - 1).bit_length())}
    spans = [
        (epoch, *span)
        for epoch in range(settings.epochs)
        for span in pairwise(sorted(cuts if epoch else cuts | early))
    ]
    return [Round(number, epoch, start, end, events) for number, (epoch, start, end) in enumerate(spans)]
