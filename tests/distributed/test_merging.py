"""Changes and replicas, in one process."""

from dataclasses import replace

import numpy as np
import pytest

import i2v
from i2v import _core
from i2v.corpus import as_sessions
from i2v.distributed.replica import Replica
from i2v.distributed.rounds import plan_rounds
from i2v.distributed.shards import Vocabulary
from i2v.training import Table


def decoded(records):
    """By row: the change of Adagrad's state, and of the values."""
    rows, (squares, scales) = records[:, :4].copy().view(np.int32), records[:, 4:12].copy().view(np.float32).T
    steps = records[:, 12:].view(np.int8)
    return {int(row): (squares[i], scales[i] * steps[i].astype(float)) for i, (row,) in enumerate(rows)}


def naive_merge(before, changes):
    total = sum(squares for squares, _ in changes)
    merged = None
    for squares, change in changes:
        if before is not None:
            root = np.sqrt(before + 1e-4)
            change = change * (root + np.sqrt(root**2 + squares)) / (root + np.sqrt(root**2 + total))
        if merged is None:
            merged = change
        elif length := np.linalg.norm(change):
            room = max(1.5 * length, 0.25) - merged @ change / length
            merged = merged + np.clip(room / length, 0, 1) * change
    return total, merged


def copy_of(table):
    return Table(table.values.copy(), None if table.squares is None else table.squares.copy())


@pytest.mark.parametrize("adagrad", [True, False])
@pytest.mark.parametrize("width", [1, 5, 32, 100])
def test_changes_match_a_naive_merge(width, adagrad):
    rng = np.random.default_rng(width)
    start = Table(
        rng.normal(size=(60, width)).astype(np.float32), rng.random(60, np.float32) if adagrad else None
    )
    shared_error = rng.normal(size=(60, width)) * rng.choice([0, 0.01, 1], (60, 1))
    replicas, lists = [copy_of(start) for _ in range(4)], []
    for replica in replicas:
        rows = np.flatnonzero(rng.random(60) < 0.4)
        replica.values[rows] += shared_error[rows] + rng.normal(size=(len(rows), width)) * 0.05
        if adagrad:
            replica.squares[rows] += rng.random(len(rows))
        records = _core.pack_changes(start, replica, 0, 60)
        assert list(decoded(records)) == rows.tolist()  # and no row that did not change
        for row, (_, change) in decoded(records).items():
            exact = replica.values[row] - start.values[row]
            assert np.abs(change - exact).max() <= np.abs(exact).max() / 253
        lists.append(
            np.append(np.uint8(0), records)[1:].reshape(records.shape)
        )  # unaligned, as from a socket

    merged = _core.merge_changes(lists, start)
    own = [decoded(records) for records in lists]
    assert list(decoded(merged)) == sorted(set().union(*own))
    after = copy_of(start)
    _core.apply_changes(merged, after, replicas[0])
    for row in decoded(merged):
        squares, change = naive_merge(
            start.squares[row] if adagrad else None, [c[row] for c in own if row in c]
        )
        np.testing.assert_allclose(
            after.values[row] - start.values[row], change, atol=np.abs(change).max() / 250 + 1e-6
        )
        assert not adagrad or after.squares[row] - start.squares[row] == pytest.approx(squares, abs=1e-5)
    assert after.values.tobytes() == replicas[0].values.tobytes()


def test_changes_that_cancel_still_undo_each_replicas_own():
    start = Table(np.zeros((1, 4), np.float32))
    replicas = [Table(np.full((1, 4), value, np.float32)) for value in (0.125, -0.125)]
    merged = _core.merge_changes([_core.pack_changes(start, replica, 0, 1) for replica in replicas], start)
    _core.apply_changes(merged, start, replicas[0])
    assert not start.values.any() and not replicas[0].values.any()


def test_changes_that_do_not_fit_the_table_are_refused():
    large, small, narrow = (Table(np.zeros(shape, np.float32)) for shape in [(9, 4), (8, 4), (9, 3)])
    records = _core.pack_changes(large, Table(np.ones((9, 4), np.float32)), 0, 9)
    for table in (small, narrow):
        with pytest.raises(ValueError, match=r"changed rows|another width"):
            _core.apply_changes(records, table, copy_of(table))
        with pytest.raises(ValueError, match=r"changed rows|another width"):
            _core.merge_changes([records], table)
    with pytest.raises(ValueError, match="outside"):
        _core.pack_changes(large, copy_of(large), 0, 10)


@pytest.mark.parametrize("optimizer", ["adagrad", "sgd"])
def test_the_bits_do_not_depend_on_which_replica_trains_a_shard(shelves, optimizer):
    whole = as_sessions(shelves(sessions=900))
    vocabulary = Vocabulary(whole.keys, whole.counts, len(whole.keys), None)
    shards = [
        replace(whole, tokens=tokens, offsets=whole.offsets[:301]) for tokens in np.split(whole.tokens, 3)
    ]
    settings = i2v.Item2Vec(vector_size=12, epochs=2, deterministic=True, optimizer=optimizer).resolved(1)

    def run(homes, threads):
        replicas = [Replica(settings, vocabulary.n_rows, threads) for _ in set(homes)]
        for replica in replicas:
            replica.begin()
        for step in plan_rounds(len(whole.tokens), vocabulary.n_rows, 3, settings):
            changes = []
            for index, home in enumerate(homes):
                list(replicas[home].train(step, index, shards[index], vocabulary))
                changes.append(replicas[home].changes(len(replicas)))
            merged = [replica.merged([own[i] for own in changes]) for i, replica in enumerate(replicas)]
            for replica in replicas:
                replica.apply(merged)
        assert all(replica.start.met.all() for replica in replicas)
        return {b"".join(array.tobytes() for array in replica.start.block()) for replica in replicas}

    assert len(run([0, 1, 2], 1) | run([0, 0, 0], 1) | run([1, 0, 1], 3)) == 1
