"""Both kernels against a float64 oracle that works one term at a time."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from i2v.corpus import Sessions
from i2v.keys import Keys
from i2v.training import Content, Job, Lists, Progress, Schedule, Table, Trainer, noise_sampler
from i2v.training.layout import lay_out

SESSIONS = [[0, 1, 2, 1, 3], [4], [5, 0, 6, 6]]
ITEMS, PADDING, ROWS = 7, 7, 2000  # negatives come from the rows past the padding
PATHS = [[0, 2], [0, 3, 6], [0, 3, 7], [1, 4], [1, 5, 8], [1, 5, 9, 10], [1, 5, 9, 11]]
RATE = 0.05
MODES = {
    "skip-gram": {},
    "forward": {"forward_only": True, "skip_repeats": True},
    "cbow mean": {"model": "mean"},
    "dm sum": {"model": "sum", "tagged": True},
    "dm concat": {"model": "concat", "tagged": True, "padding_row": PADDING},
    "dbow": {"model": "none", "tagged": True, "tags_predict": True},
    "softmax and negatives": {"softmax": True},
    "cbow softmax": {"model": "mean", "softmax": True, "negative": 0},
}


def lists(rows):
    return Lists(np.cumsum([0, *map(len, rows)]), np.array([x for row in rows for x in row], np.int32))


def make_job(
    size, adagrad=False, tagged=False, softmax=False, sessions=SESSIONS, noise=None, rows=ROWS, **settings
):
    rng = np.random.default_rng(size)
    settings = {"window": 2, "negative": 3, "shrink_windows": False, "workers": 1, **settings}
    width = size * (1 + 2 * settings["window"] if settings.get("model") == "concat" else 1)

    def table(rows, width):
        values = (rng.random((rows, width), np.float32) - np.float32(0.5)) * np.float32(4 * width**-0.25)
        return Table(values, rng.random(rows, np.float32) if adagrad else None)

    offsets, tokens = lists(sessions)
    if tagged:
        settings |= {
            "tag_table": table(len(sessions), size),
            "tags": lists([[s] for s in range(len(sessions))]),
        }
    if softmax:
        settings |= {"tree": table(6, width), "paths": lists(PATHS + [[]] * (rows - ITEMS))}
    return Job(
        sessions=Sessions(Keys(range(tokens.max() + 1)), tokens, offsets),
        rows=np.arange(tokens.max() + 1, dtype=np.int32),
        inputs=table(rows, size),
        outputs=table(rows, width),
        noise=noise_sampler(np.arange(rows) > PADDING if noise is None else noise, 1),
        **settings,
    )


def examples(job):
    """(sources as (table, row), forward weight, backward weight, targets), in the order of the corpus."""
    for number, session in enumerate(job.sessions):
        tags = [("tag_table", number)] if job.tags else []
        for centre, item in enumerate(session):
            places = [at for at in range(centre - job.window, centre + job.window + 1) if at != centre]
            window = [
                session[at]
                for at in places
                if 0 <= at < len(session) and (at > centre or not job.forward_only)
            ]
            if job.model == "skip-gram":
                targets = [other for other in window if other != item or not job.skip_repeats]
                yield from [([("inputs", item)], 1, 1, targets)] * bool(targets)
            elif job.model == "none":
                yield tags, 1, 1, [item]
            elif job.model == "concat":
                padded = [session[at] if 0 <= at < len(session) else PADDING for at in places]
                yield tags + [("inputs", row) for row in padded], 1, 1, [item]
            elif sources := tags + [("inputs", row) for row in window]:
                share = 1 / len(sources)
                yield sources, *((share, 1) if job.model == "mean" else (1, share)), [item]


class Oracle:
    def __init__(self, job):
        self.job, self.loss = job, 0.0
        tables = {name: getattr(job, name) for name in ("inputs", "outputs", "tree", "tag_table")}
        self.tables = {name: table for name, table in tables.items() if table}
        self.values = {name: table.values.astype(np.float64) for name, table in self.tables.items()}
        self.squares = {
            name: table.squares.astype(np.float64)
            for name, table in self.tables.items()
            if table.squares is not None
        }

    def row(self, key):
        return self.values[key[0]][key[1]]

    def terms(self, target, negatives):
        """(output, label, weight) for one target. `negatives` maps rows to weights."""
        if self.job.negative:
            yield ("outputs", target), 1, 1
            yield from ((("outputs", row), 0, weight) for row, weight in negatives)
        yield from (
            (("tree", step // 2), 1 - step % 2, 1) for step in (PATHS[target] if self.job.paths else [])
        )

    def hidden(self, sources, forward):
        rows = [self.row(key) for key in sources]
        return np.concatenate(rows) if self.job.model == "concat" else forward * np.sum(rows, axis=0)

    def slope(self, hidden, output, label, weight):
        score = hidden @ self.row(output)
        self.loss += weight * np.logaddexp(0, -score if label else score)
        return weight * (label - 1 / (1 + np.exp(-score)))

    def shares(self, sources, error):
        return zip(
            sources,
            np.split(error, len(sources)) if self.job.model == "concat" else [error] * len(sources),
            strict=True,
        )

    def gradients(self, negatives):
        """Of the whole corpus, with every row held still."""
        total = defaultdict(float)
        for sources, forward, backward, targets in examples(self.job):
            hidden = self.hidden(sources, forward)
            for output, label, weight in (
                term for target in targets for term in self.terms(target, negatives)
            ):
                slope = self.slope(hidden, output, label, weight)
                total[output] += slope * hidden
                for source, error in self.shares(sources, slope * self.row(output)):
                    total[source] += backward * error
        return total

    def step(self, key, gradient, decay):
        gradient = gradient - decay * self.row(key)
        locks = self.tables[key[0]].locks
        rate = RATE * (1 if locks is None else locks[key[1] % len(locks)])
        if self.squares:
            self.squares[key[0]][key[1]] += np.mean(gradient**2)
            self.row(key)[:] += rate * gradient / np.sqrt(self.squares[key[0]][key[1]] + 1e-4)
        else:
            self.row(key)[:] += rate * gradient / np.sqrt(1 + np.sum((rate * gradient) ** 2) / 4)

    def check(self, loss, tolerance):
        for name, table in self.tables.items():
            np.testing.assert_allclose(table.values, self.values[name], rtol=0, atol=tolerance, err_msg=name)
        assert loss == pytest.approx(self.loss, rel=10 * tolerance)


def train(job, rate=RATE, seed=1):
    *_, end = Trainer(job).run_epoch(Schedule(1, rate, rate, seed), Progress())
    return end


def check_one_tile(job):
    oracle, shared = Oracle(job), lay_out(job).shared_negatives if job.negative else 0
    before = job.outputs.values.copy()
    loss = train(job).loss
    drawn = [row for row in np.flatnonzero((job.outputs.values != before).any(axis=1)) if row > PADDING]
    assert len(drawn) == shared
    for key, gradient in oracle.gradients([(row, job.negative / shared) for row in drawn]).items():
        oracle.step(key, gradient, 0 if key[0] == "outputs" and key[1] > PADDING else job.decay)
    oracle.check(loss, 5e-6)


def check_one_pair_at_a_time(job):
    oracle = Oracle(job)
    for sources, forward, backward, targets in examples(job):
        for target in targets:
            hidden, error = oracle.hidden(sources, forward), 0
            for output, label, weight in oracle.terms(target, [(PADDING + 1, 1)] * job.negative):
                slope = oracle.slope(hidden, output, label, weight)
                error += slope * oracle.row(output)
                oracle.step(
                    output,
                    slope * hidden,
                    0 if output == ("outputs", PADDING + 1) else job.decay / len(targets),
                )
            for source, share in oracle.shares(sources, error):
                oracle.step(source, backward * share, job.decay / len(targets))
    oracle.check(train(job).loss, 2e-3)  # the sigmoid comes from a table


def classic_job(size, **settings):
    return make_job(size, kernel="classic", rows=PADDING + 2, **settings)


@pytest.mark.parametrize("kernel", ["tile", "classic"])
@pytest.mark.parametrize("size", [5, 100, 128])
def test_content_joins_or_replaces_the_input(instruction_set, kernel, size):
    """One event predicts another, from its own row, its features or both."""
    weights, seen = np.float32([0.8, 0, 0.3]), set()
    for seed in range(16):
        job = make_job(size, sessions=[[0, 1]], rows=PADDING + 2, forward_only=True, decay=0.2, kernel=kernel)
        features = Table(job.inputs.values[2:5].copy())
        job = replace(job, content=Content(features, lists([[0, 1, 2]] + [[]] * (PADDING + 1)), weights, 0.6))
        own, table = job.inputs.values[0].copy(), features.values.copy()
        outputs = job.outputs.values[[1, PADDING + 1]].copy()
        train(job, 1e-3, seed)
        steps = np.vstack([job.inputs.values[0] - own, features.values - table]) / 1e-3
        seen.add(used := (steps[0].any(), steps[1].any()))
        hidden = used[0] * own + used[1] * weights @ table
        error = ([1, 0] - [1, job.negative] / (1 + np.exp(-outputs @ hidden))) @ outputs
        expected = np.vstack([used[0] * (error - 0.2 * own), used[1] * weights[:, None] * error])
        np.testing.assert_allclose(steps, expected, atol=0.03 * np.abs(expected).max())
    assert seen == {(True, False), (False, True), (True, True)}


def test_tile_matches_the_oracle_at_every_dimension(instruction_set):
    for size in range(1, 513):
        check_one_tile(make_job(size, adagrad=size % 3 == 0, decay=0.2 * (size % 2), rows=600))


def test_classic_matches_the_oracle_at_every_dimension():
    for size in range(1, 513):
        check_one_pair_at_a_time(
            classic_job(size, adagrad=size % 3 == 0, decay=0.2 * (size % 2), sessions=SESSIONS[2:])
        )


@pytest.mark.parametrize("size", [3, 16, 100, 128, 300])
@pytest.mark.parametrize("mode", MODES)
def test_each_mode_matches_the_oracle(mode, size, instruction_set):
    for adagrad in False, True:
        check_one_tile(make_job(size, adagrad, **MODES[mode]))


# PV-DBOW steps once for several events, which this oracle does not follow.
@pytest.mark.parametrize("mode", [mode for mode in MODES if mode != "dbow"])
def test_each_mode_matches_the_oracle_in_the_classic_kernel(mode):
    check_one_pair_at_a_time(classic_job(24, **MODES[mode]))


def test_locks_scale_the_rate_and_frozen_tables_are_not_written():
    job = make_job(20)
    check_one_tile(replace(job, inputs=replace(job.inputs, locks=np.float32([0, 1, 0.5]))))
    job.outputs.values.flags.writeable = False
    before = job.outputs.values.copy(), job.inputs.values.copy()
    train(replace(job, outputs=replace(job.outputs, frozen=True)))
    assert (job.outputs.values == before[0]).all() and (job.inputs.values != before[1]).any()


@pytest.mark.parametrize("window", [3, 90], ids=["many tiles", "examples that span tiles"])
@pytest.mark.parametrize("mode", ["skip-gram", "cbow mean", "dbow"])
def test_expected_gradient_is_that_of_k_negatives_for_each_pair(mode, window):
    """At a rate this small the guard does nothing and the rows hardly move, so the change is the gradient."""
    rng, rows, rate, draws = np.random.default_rng(0), 100, 1e-4, 1500
    sessions = [rng.integers(rows, size=n).tolist() for n in (3, 140, 1, 20)]
    noise = np.zeros(rows)
    noise[[0, 1, 50]] = 0.6, 0.3, 0.1  # these are targets too: a negative that equals its target counts
    job = make_job(4, sessions=sessions, noise=noise, rows=rows, window=window, **MODES[mode])
    oracle, trainer = Oracle(job), Trainer(job)
    expected = oracle.gradients([(row, job.negative * noise[row]) for row in np.flatnonzero(noise)])
    mean = {name: np.zeros_like(values) for name, values in oracle.values.items()}
    rate /= window if mode == "skip-gram" else 3
    for seed in range(draws):
        list(trainer.run_epoch(Schedule(1, rate, rate, seed), Progress()))
        for name, table in oracle.tables.items():
            mean[name] += (table.values - oracle.values[name]) / rate / draws
            table.values[:] = oracle.values[name]
    found, wanted = np.array([mean[name][row] for name, row in expected]), np.array(list(expected.values()))
    errors = np.linalg.norm(found - wanted, axis=1) / np.linalg.norm(wanted, axis=1)
    assert np.median(errors) < 0.02 and np.linalg.norm(found - wanted) < 0.04 * np.linalg.norm(wanted)


def counted_pairs(job):
    """(target, input): from one-hot inputs and zero outputs, a tiny step is half the count of each pair."""
    items, rate = job.inputs.values.shape[1], 1e-7
    job = replace(
        job,
        inputs=Table(np.eye(items + 1, items, dtype=np.float32), frozen=True),
        outputs=Table(np.zeros((items + 1, items), np.float32)),
    )
    list(Trainer(job).run_epoch(Schedule(1, rate, rate, 0), Progress()))
    return job.outputs.values[:items] * (2 / rate)


@pytest.mark.parametrize("seed", range(24))
def test_windows_that_overlap_and_span_tiles_give_each_pair_once(seed):
    rng = np.random.default_rng(seed)
    items, window = [3, 40, 900][seed % 3], int(rng.choice([1, 2, 5, 15, 16, 20, 40]))
    sessions = [rng.integers(items, size=n).tolist() for n in rng.choice([1, 2, 3, 10, 70, 300], 30)]
    flags = {"forward_only": seed % 4 == 3, "skip_repeats": bool(seed % 2)}
    noise = np.arange(items + 1) == items
    job = make_job(items, sessions=sessions, noise=noise, rows=items + 1, window=window, negative=1, **flags)
    expected = np.zeros((items, items))
    for [(_, item)], _, _, targets in examples(job):
        np.add.at(expected[:, item], targets, 1)
    np.testing.assert_allclose(counted_pairs(job), expected, rtol=1e-3)
    drawn = replace(job, shrink_windows=True, keep=0.8)  # both kernels make the same draws
    classic = counted_pairs(replace(drawn, kernel="classic"))
    np.testing.assert_allclose(counted_pairs(drawn), classic, rtol=5e-3)  # its table of sigmoids is coarse


@pytest.mark.parametrize("kernel", ["tile", "classic"])
@pytest.mark.parametrize("workers", [1, 3])
def test_every_pair_of_a_long_session_is_trained_once(kernel, workers):
    n = 20_000  # several lanes
    job = make_job(
        2, sessions=[(np.arange(n) % 50).tolist()], kernel=kernel, workers=workers, window=4, negative=1
    )
    end = train(job)
    assert (end.events, end.pairs) == (n, 2 * sum(n - distance for distance in range(1, 5)))
    assert train(replace(job, shrink_windows=True)).pairs == pytest.approx(5 * n, rel=0.01)
    assert train(replace(job, keep=0.25)).events == pytest.approx(n / 4, rel=0.04)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inputs": Table(np.zeros((ROWS, 8)))}, "float32"),
        ({"inputs": Table(np.zeros((ROWS, 16), np.float32)[:, ::2])}, "contiguous"),
        ({"outputs": Table(np.zeros((ROWS - 1, 8), np.float32))}, "shape"),
        ({"outputs": Table(np.frombuffer(bytes(ROWS * 32), np.float32).reshape(ROWS, 8))}, "read-only"),
        ({"rows": np.full(ITEMS, ROWS, np.int32)}, "rows must lie"),
        ({"rows": np.zeros(3, np.int32)}, "tokens must lie"),
        ({"purchases": lists([[ROWS], [], []])}, "purchases must lie"),
        ({"noise": noise_sampler(np.ones(ROWS + 1), 1)}, "noise"),
    ],
)
def test_arrays_are_checked_before_c_sees_them(change, message):
    with pytest.raises(ValueError, match=message):
        Trainer(replace(make_job(8), **change))


def test_an_unknown_instruction_set_is_named(monkeypatch):
    monkeypatch.setenv("I2V_ISA", "mmx")
    with pytest.raises(ValueError, match=r"mmx.*baseline"):
        Trainer(make_job(8))
