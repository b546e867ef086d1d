"""Fits on a real cluster of processes."""

import argparse
import ipaddress
import os
import signal
import subprocess
import sys
import time
from collections import Counter

import numpy as np
import psutil
import pytest

import i2v
from i2v.cli.cluster import add_cluster_options, train_on_cluster
from i2v.cli.inputs import add_input_options
from i2v.distributed import fit, logs, tasks, trainer
from i2v.distributed.cluster import Cluster
from i2v.distributed.replica import Replica
from i2v.distributed.sources import source_of

REPEATABLE = {"vector_size": 16, "epochs": 3, "deterministic": True}
DAY = 86_400


def bits(model):
    history = [(epoch["loss"], epoch["events"]) for epoch in model.history]
    return history, {name: array.tobytes() for name, array in model.state.arrays().items()}


def listed(model):
    covisits, keys = model.state.covisits, model.keys
    return {
        (keys[row], keys[covisits.neighbours[row, place]]): int(covisits.shares[row, place])
        for row, place in zip(*np.nonzero(covisits.shares), strict=True)
    }


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def replicas_held(client):
    return sum(client.run(lambda: len(tasks._held)).values())


def sabotage(client, workers, method, at_version, number=signal.SIGKILL, process=None):
    """Once: when a replica of this version has done that method's work, signal its process or another."""

    def install():
        usual = getattr(Replica, method)

        def fatal(self, *args):
            version, result = self.version, usual(self, *args)
            if version == at_version:
                setattr(Replica, method, usual)
                os.kill(process or os.getpid(), number)
                time.sleep(0.5)
            return result

        setattr(Replica, method, fatal)

    client.run(install, workers=workers)


@pytest.fixture(scope="module")
def reference(two_workers, shop):
    """Three shards on two workers. Rounds 0 to 4 are the first epoch, which is half done after round 2."""
    return fit(i2v.Item2Vec(**REPEATABLE), shop, 3, two_workers)


def test_the_model_is_one_machines_but_for_the_vectors(reference, shop, tmp_path):
    alone = i2v.Item2Vec(**REPEATABLE).fit(shop)
    assert reference.items == alone.items
    assert [epoch["events"] for epoch in reference.history] == [epoch["events"] for epoch in alone.history]
    assert reference.history[-1]["loss"] == pytest.approx(alone.history[-1]["loss"], rel=0.3)
    assert listed(reference) == pytest.approx(listed(alone), abs=3)
    np.testing.assert_allclose(reference.state.covisits.totals, alone.state.covisits.totals, rtol=1e-5)
    for name, array in alone.state.habits.arrays().items():
        np.testing.assert_allclose(reference.state.habits.arrays()[name], array)
    assert reference.state.trained_with == alone.state.trained_with

    reference.save(tmp_path / "shop.i2v")
    model = i2v.load(tmp_path / "shop.i2v")
    assert model.state.arrays().keys() == alone.state.arrays().keys()
    assert "alone" not in model
    for key in range(10, 200):
        assert {int(other) // 10 for other, _ in model.similar(str(key), k=9)} == {key // 10}
    assert int(model.recommend(["31", "32"], k=1)[0][0]) // 10 == 3
    assert "new" in model.update([["new", "55"]] * 20)


def test_files_lists_and_bags_give_the_same_bits(client, reference, shop):
    import dask.bag

    sessions = list(i2v.read_sessions(shop))
    for source in (sessions, dask.bag.from_sequence(sessions, npartitions=5)):
        assert bits(fit(i2v.Item2Vec(**REPEATABLE, workers=2), source, 3, client)) == bits(reference)
    wait_until(lambda: not replicas_held(client) and not any(client.has_what().values()))


def test_the_bits_do_not_depend_on_the_number_of_mergers(client, reference, shop, monkeypatch):
    monkeypatch.setattr("i2v.distributed.crew._BYTES_A_MERGER", 1)
    assert bits(fit(i2v.Item2Vec(**REPEATABLE), shop, 3, client)) == bits(reference)


def test_a_checkpoint_from_within_a_round_repeats_that_round(client, reference, shop, tmp_path):
    """As a version with other rounds may have left it."""
    sabotage(client, [min(client.nthreads())], "changes", 4, signal.SIGINT, os.getpid())
    with pytest.raises(KeyboardInterrupt):
        fit(i2v.Item2Vec(**REPEATABLE), shop, 3, client, checkpoint=tmp_path / "run")
    stored = i2v.model_file.read(tmp_path / "run")
    stored.meta["progress"]["position"] += 7
    i2v.model_file.write(tmp_path / "run", stored)
    model = fit(i2v.Item2Vec(**REPEATABLE), shop, 3, client, checkpoint=tmp_path / "run")
    assert bits(model) == bits(reference)


def test_more_shards_than_sessions_and_rare_items(client):
    model = i2v.Item2Vec(vector_size=4, epochs=1, min_count=2, optimizer="sgd", sample=0)
    fit(model, [[1, 2, 3], [2, 1]], 4, client)
    assert list(model.keys) == [1, 2] and model.history[0]["events"] == 4 and 1 in model


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (b"", {}, "there are no sessions"),
        (b"a\nb\n", {}, "no session has two events"),
        (b"a b\n", {"min_count": 2}, "no item occurs min_count=2"),
        (b"a,b\nc,d\n", {}, "give the separator ','"),
        (b"a b\n" * 9 + b"\xff\n", {}, "line 10: this is not UTF-8"),
    ],
)
def test_bad_files_get_one_machines_messages(client, tmp_path, content, settings, message):
    (tmp_path / "s.txt").write_bytes(content)
    with pytest.raises(i2v.InputError, match=message):
        fit(i2v.Item2Vec(**settings), tmp_path, client=client)


def test_a_worker_with_other_software_or_too_little_memory_is_refused(client, shop, monkeypatch):
    def limit(dask_worker, size=None, share=False):
        manager = dask_worker.memory_manager
        usual, manager.memory_limit = manager.memory_limit, size or manager.memory_limit
        manager.memory_pause_fraction = share
        return usual

    usual = min(client.run(limit, size=1 << 31, share=0.8).values())
    try:
        with pytest.raises(MemoryError, match=r"Dask pauses it at 1.72 GB"):
            fit(i2v.Item2Vec(vector_size=1 << 16), [list(range(1300))], client=client)
    finally:
        client.run(limit, size=usual)
    monkeypatch.setattr("i2v.distributed.tasks.__version__", "0.0.1")
    with pytest.raises(i2v.InputError, match=r"and the driver i2v 0.0.1"):
        fit(i2v.Item2Vec(), shop, client=client)


@pytest.mark.parametrize(
    ("method", "version", "choose", "merger_bytes"),
    [("changes", 1, min, 1), ("apply", 4, min, 1), ("merged", 2, min, 1 << 23), ("apply", 4, max, 1 << 23)],
)
def test_a_killed_worker_loses_nothing(
    client, reference, shop, caplog, monkeypatch, method, version, choose, merger_bytes
):
    """Both workers merge, or only the first."""
    monkeypatch.setattr("i2v.distributed.crew._BYTES_A_MERGER", merger_bytes)
    victim = choose(client.nthreads())
    sabotage(client, [victim], method, version)
    assert bits(fit(i2v.Item2Vec(**REPEATABLE), shop, 3, client)) == bits(reference)
    assert victim not in client.nthreads() and "will be done again" in caplog.text


@pytest.mark.parametrize("checkpoint", [None, "run"])
def test_losing_every_worker_loses_nothing(client, reference, shop, tmp_path, checkpoint):
    victims = list(client.nthreads())
    sabotage(client, victims, "changes", 6)
    model = fit(i2v.Item2Vec(**REPEATABLE), shop, 3, client, checkpoint=checkpoint and tmp_path / checkpoint)
    assert bits(model) == bits(reference) and not client.nthreads().keys() & victims


def test_workers_that_keep_failing_end_the_fit(client, shop, monkeypatch):
    monkeypatch.setattr(trainer, "MOST_LOSSES", 1)
    client.run(lambda: setattr(Replica, "version", property(lambda self: 7, lambda self, value: None)))
    monkeypatch.setattr(trainer.Crew, "muster", lambda self, _: self._survey(set(self._shards.homes)) or 0)
    model = i2v.Item2Vec(**REPEATABLE)
    try:
        with pytest.raises(i2v.I2vError, match=r"workers keep dying .* out of step"):
            fit(model, shop, client=client)
    finally:
        client.run(lambda: delattr(Replica, "version"))
    assert not model.history


def test_ctrl_c_saves_the_last_round(client, reference, shop, tmp_path):
    sabotage(client, [min(client.nthreads())], "changes", 3, signal.SIGINT, os.getpid())
    with pytest.raises(KeyboardInterrupt):
        fit(i2v.Item2Vec(**REPEATABLE), shop, 3, client, checkpoint=tmp_path / "run")
    progress = i2v.model_file.read(tmp_path / "run").meta["progress"]
    assert (progress["epoch"], progress["position"]) == (0, reference.history[0]["events"] // 2)
    with pytest.raises(i2v.InputError, match="the number of shards was 3 and is 2"):
        fit(i2v.Item2Vec(**REPEATABLE), shop, 2, client, checkpoint=tmp_path / "run")
    with pytest.raises(i2v.InputError, match="its sessions are different"):
        fit(i2v.Item2Vec(**REPEATABLE), sorted(shop.iterdir())[::-1], 3, client, checkpoint=tmp_path / "run")
    assert bits(fit(i2v.Item2Vec(**REPEATABLE), shop, 3, client, checkpoint=tmp_path / "run")) == bits(
        reference
    )


def test_a_killed_driver_frees_the_workers_and_resumes(client, reference, shop, tmp_path):
    call = (
        f"fit(i2v.Item2Vec(**{REPEATABLE}), {str(shop)!r}, 3, {client.scheduler.address!r}, checkpoint='run')"
    )
    script = f"import i2v; from i2v.distributed import fit; input(); {call}"
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stdin=subprocess.PIPE) as driver:
        sabotage(client, [min(client.nthreads())], "changes", 6, process=driver.pid)
        driver.communicate(b"\n", timeout=120)
    assert driver.returncode == -signal.SIGKILL
    wait_until(lambda: not replicas_held(client))
    (saved,) = i2v.model_file.read(tmp_path / "run").meta["history"]
    model = fit(i2v.Item2Vec(**REPEATABLE), shop, 3, client, checkpoint=tmp_path / "run")
    assert bits(model) == bits(reference) and model.history[0] == saved


def test_a_cluster_that_i2v_starts_stays_on_loopback(shop, tmp_path):
    """From a script with no `__main__` guard. Python reports each address, and psutil each open socket."""
    pytest.importorskip("distributed")
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "def note(event, args):\n"
        "    if event in ('socket.bind', 'socket.connect', 'socket.sendto', 'socket.getaddrinfo'):\n"
        "        host = args[0] if event == 'socket.getaddrinfo' else args[1][0]\n"
        f"        with open({str(tmp_path / 'hosts')!r}, 'a') as file: print(host, file=file)\n"
        "sys.addaudithook(note)\n"
    )
    (tmp_path / "train.py").write_text(
        "import os, i2v, i2v.distributed\n"
        "before = dict(os.environ)\n"
        f"i2v.distributed.fit(i2v.Item2Vec(epochs=1), {str(shop)!r}, 2, on_read=lambda _: input('read\\n'))\n"
        "assert os.environ == before\n"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, tmp_path / "train.py"], env=environment, text=True, **pipes
    ) as driver:
        assert driver.stdout.readline() == "read\n"
        processes = [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]
        pids = {process.pid for process in processes}
        sockets = [socket for socket in psutil.net_connections("inet") if socket.pid in pids]
        assert driver.communicate("\n", timeout=120) == ("", "") and driver.returncode == 0
    # The scheduler's two ports, and for each worker its own two and its nanny's.
    assert Counter(socket.status for socket in sockets)[psutil.CONN_LISTEN] == 2 + 2 * 3
    assert all(ipaddress.ip_address(end.ip).is_loopback for s in sockets for end in (s.laddr, s.raddr) if end)
    assert set((tmp_path / "hosts").read_text().splitlines()) == {"127.0.0.1"}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """A folder as Spark writes it. Rows are dealt to its files at random, so every user is in all of them."""
    pd = pytest.importorskip("pandas")
    rng = np.random.default_rng(0)
    visit = np.repeat(np.arange(3000), 5)
    seconds = visit * 30 * DAY // 3000 + rng.permuted(np.tile(np.arange(5), (3000, 1)), axis=1).ravel() * 60
    rows = pd.DataFrame({"visit": visit, "user": rng.integers(1, 400, 3000)[visit], "at": seconds})
    rows["sku"] = (rng.integers(12, size=3000) + (visit[::5] > 2700) * 12)[visit] * 10 + rng.integers(
        10, size=15000
    )
    rows.loc[rows.visit % 50 == 0, "at"] = rows.visit * 30 * DAY // 3000  # baskets
    robot = [(9000 + n, 999, n * DAY + step, 7) for n in range(2) for step in range(100)]
    robot += [(9100 + n, 999, (5 + n) * DAY + step * 60, step) for n in range(9) for step in range(3)]
    rows = pd.concat([rows, pd.DataFrame(robot, columns=rows.columns)], ignore_index=True)
    rows["at"] = pd.to_datetime(rows["at"] + 1_700_000_000, unit="s")
    rows["shelf"], rows["quantity"] = "s" + (rows.sku // 10).astype(str), rng.integers(20, size=len(rows))
    rows["type"], file = "view", rng.integers(3, size=len(rows))
    rows.loc[(file == 1) & (rng.random(len(rows)) < 0.2), "type"] = "buy"  # in one file only
    rows["visit"] = rows.visit.astype("Int64").mask(rows.visit % 7 == 3)
    folder = tmp_path_factory.mktemp("log")
    for number in range(4):  # the last is empty
        part = rows[file == number].astype({"user": "int32" if number else "int64"})
        part.to_parquet(folder / f"part-{number}.parquet", index=False)
    (folder / "_SUCCESS").touch()
    return folder


FULL = {"item": "sku", "session": "visit", "user": "user", "time": "at", "event": "type", "purchase": "buy"}
FULL |= {"category": "shelf", "where": "quantity > 0", "exclude_items": [13], "item_map": {21: 22}}


def contents(sessions):
    def of(array, index):
        return None if array is None else tuple(array[sessions.offsets[index] : sessions.offsets[index + 1]])

    return Counter(
        (
            tuple(keys),
            of(sessions.times, i),
            of(sessions.purchased, i),
            sessions.baskets is not None and sessions.baskets[i],
        )
        for i, keys in enumerate(sessions)
    )


BY_USER = {"item": "sku", "user": "user", "gap": None, "time": "at", "max_user_events": 60}


@pytest.mark.parametrize(
    ("form", "options"),
    [("parquet", FULL), ("csv", FULL), ("frame", FULL), ("frame", BY_USER), ("read", FULL)],
)
def test_workers_cut_the_sessions_that_one_machine_does(client, log, tmp_path, monkeypatch, form, options):
    import dask.dataframe as dd
    import pandas as pd

    monkeypatch.setattr(logs, "PART_ROWS", 4000)
    if form == "csv":
        for path in log.glob("*.parquet"):
            pd.read_parquet(path).to_csv(tmp_path / f"{path.stem}.csv", index=False)
        (log := tmp_path).joinpath("part-9.csv").touch()
    expected = i2v.read_events(log, **options)
    given = (expected, {}) if form == "read" else (dd.read_parquet(log) if form == "frame" else log, options)
    parts = source_of(*given).read(Cluster(client, False), 2)
    assert len(parts.futures) == (2 if form == "read" else 4)
    if "category" in options:
        keys, categories = parts.categories.result()
        assert categories[keys.find(expected.keys)].tolist() == expected.categories.tolist()
    assert sum(map(contents, client.gather(parts.futures)), Counter()) == contents(expected)
    assert parts.summary == expected.summary
    assert {"bot: user", "busy user"} & parts.summary["dropped"].keys()


def test_files_that_disagree_are_refused(client, tmp_path):
    import pandas as pd

    pd.DataFrame({"sku": [1, 2], "visit": 1, "type": "view"}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"sku": ["1", "2"], "visit": 1, "type": "cart"}).to_parquet(tmp_path / "b.parquet")
    (tmp_path / "a.csv").write_text("sku,visit,code\n1,1,7\n")
    (tmp_path / "b.csv").write_text("sku,visit,code\n2,1,007\n")
    for pattern, options, message in [
        ("*.parquet", {}, "item column is text in .*b.parquet, and not in .*a.parquet"),
        ("*.parquet", {"event": "type", "purchase": "buy"}, "never holds 'buy', but 'view', 'cart'"),
        ("*.csv", {"where": "code = '007'"}, "'code', which `where` names, is text in .*b.csv"),
        ("*.csv", {"exclude_items": ["1", "2"]}, r"all 2 rows were dropped \(excluded item: 2\)"),
    ]:
        with pytest.raises(i2v.InputError, match=message):
            fit(i2v.Item2Vec(), tmp_path / pattern, client=client, item="sku", session="visit", **options)


def test_ids_that_differ_in_case_are_noted_across_files(client, tmp_path):
    (tmp_path / "a.csv").write_text("sku,visit\nab,1\n")
    (tmp_path / "b.csv").write_text("sku,visit\nAB,1\n")
    read = []
    model = i2v.Item2Vec(vector_size=4, epochs=1)
    fit(model, tmp_path, 1, client, item="sku", session="visit", on_read=read.append)
    assert read[0].summary == i2v.read_events(tmp_path, item="sku", session="visit").summary
    assert read[0].summary["case_twins"] == read[0].sessions == 1


def test_a_log_gives_a_full_model_whoever_dies(client, log):
    alone = i2v.Item2Vec(**REPEATABLE).fit(i2v.read_events(log, **FULL))
    model = fit(i2v.Item2Vec(**REPEATABLE), log, 3, client, **FULL)
    assert model.items.sort_by("item") == alone.items.sort_by("item")
    assert model.history[-1]["loss"] == pytest.approx(alone.history[-1]["loss"], rel=0.3)
    assert model.state.habits.events.tolist() == alone.state.habits.events.tolist()
    ours, theirs = model.state.trend, alone.state.trend
    assert (ours.half_life, ours.weight, ours.now) == pytest.approx(
        (theirs.half_life, theirs.weight, theirs.now)
    )
    np.testing.assert_allclose(
        ours.recent[np.argsort(model.keys)], theirs.recent[np.argsort(alone.keys)], 1e-5
    )
    sabotage(client, [min(client.nthreads())], "changes", 1)  # its shard comes from the shuffle again
    assert bits(fit(i2v.Item2Vec(**REPEATABLE), log, 3, client, **FULL)) == bits(model)


def test_the_command(client, log, tmp_path, capsys):
    parser = argparse.ArgumentParser()
    parser.set_defaults(output=tmp_path / "shop.i2v", checkpoint=None, catalog=None)
    add_input_options(parser)
    add_cluster_options(parser)
    words = [str(log), "--item", "sku", "--user", "user", "--time", "at", "--where", "quantity > 0"]
    model = i2v.Item2Vec(vector_size=8, epochs=1, workers=2)
    summary = train_on_cluster(parser.parse_args([*words, "--dask", client.scheduler.address]), model)
    expected = i2v.read_events(log, item="sku", user="user", time="at", where="quantity > 0")
    assert summary == expected.summary and model.history[0]["events"] == len(expected.tokens)
    assert capsys.readouterr().err == i2v.cli.inputs.describe(expected) + "\n"
