"""I2V_KILLS=50 sets how many times the kill test kills."""

import os
import random
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import i2v
from i2v import model_file
from i2v.training import checkpoint, trainer

KILLS = int(os.environ.get("I2V_KILLS", "4"))
SETTINGS = {"vector_size": 64, "deterministic": True}
SESSIONS = np.random.default_rng(0).zipf(1.1, (30_000, 9)) % 60_000


def same_bits(one, other):
    losses = [[epoch["loss"] for epoch in model.history] for model in (one, other)]
    tables = all(
        np.array_equal(array, other.state.arrays()[name]) for name, array in one.state.arrays().items()
    )
    return tables and losses[0] == losses[1]


def start(folder, epochs):
    np.save(folder / "sessions.npy", SESSIONS)
    code = f"""if True:
        import numpy, i2v
        model = i2v.Item2Vec(epochs={epochs}, progress=True, **{SETTINGS})
        model.fit(numpy.load("sessions.npy"), checkpoint="run.checkpoint").save("run.i2v")"""
    process = subprocess.Popen([sys.executable, "-c", code], cwd=folder, stderr=subprocess.PIPE)
    process.stderr.read(1)  # the progress bar: training has begun
    return process


def test_kills_at_random_moments_change_no_bit(tmp_path):
    epochs, rng, during_saves = 2 * KILLS + 4, random.Random(1), 0
    for kill in range(KILLS):
        with start(tmp_path, epochs) as process:
            time.sleep(rng.uniform(0, 0.2))
            while kill % 2 and not any(tmp_path.glob(".run.checkpoint.*")) and process.poll() is None:
                time.sleep(0.001)
            process.kill()
        assert process.returncode == -signal.SIGKILL
        during_saves += any(tmp_path.glob(".run.checkpoint.*"))
        if (tmp_path / "run.checkpoint").exists():
            assert model_file.read(tmp_path / "run.checkpoint").meta["progress"]["epoch"] > 0
    with start(tmp_path, epochs) as process:
        process.communicate()
    print(f"{KILLS} kills, {during_saves} of them during a save")
    assert during_saves and not any(tmp_path.glob(".run*"))
    assert same_bits(i2v.load(tmp_path / "run.i2v"), i2v.Item2Vec(epochs=epochs, **SETTINGS).fit(SESSIONS))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_then_takes_its_course(tmp_path, stop):
    with start(tmp_path, 100_000) as process:
        time.sleep(0.05)
        process.send_signal(stop)
        process.communicate(timeout=60)
    progress = model_file.read(tmp_path / "run.checkpoint").meta["progress"]
    assert process.returncode == -stop and (progress["epoch"] or progress["position"])


@pytest.mark.parametrize("mode", [{}, {"deterministic": False, "workers": 1}], ids=str)
def test_a_run_stopped_in_mid_epoch_resumes_on_the_same_bits(tmp_path, monkeypatch, mode):
    model = i2v.Item2Vec(epochs=2, **SETTINGS | mode)
    run_epoch = trainer.Trainer.run_epoch

    def interrupted(*arguments):
        for count, progress in enumerate(run_epoch(*arguments)):
            if count == 4 and progress.epoch == 1:
                signal.raise_signal(signal.SIGINT)
            yield progress

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer, "SLICE_SECONDS", 0)
        patch.setattr(trainer.Trainer, "run_epoch", interrupted)
        model.fit(SESSIONS, checkpoint=tmp_path / "run")
    assert 0 < model_file.read(tmp_path / "run").meta["progress"]["position"] < SESSIONS.size
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    whole = i2v.Item2Vec(epochs=2, **SETTINGS | mode).fit(SESSIONS)
    assert same_bits(model.fit(SESSIONS, checkpoint=tmp_path / "run"), whole)
    monkeypatch.setattr(checkpoint.Checkpoint, "save", None)  # a finished run has nothing left to train
    assert same_bits(model.fit(SESSIONS, checkpoint=tmp_path / "run"), whole)


@pytest.mark.parametrize(
    ("settings", "sessions", "difference"),
    [
        ({"window": 3}, [["a", "b"], ["c", "a"]], "window was 5 and is 3"),
        ({"seed": 2}, [["a", "b"], ["c", "a"]], "seed was 1 and is 2"),
        ({}, [["a", "b", "c"], ["a"]], "its sessions are different"),
        ({}, [["a", "b"], ["d", "a"]], "its item keys are different"),
        ({}, [["a", "b"]], "number of events was 4 and is 2"),
    ],
)
def test_the_checkpoint_of_another_run_is_refused_and_kept(tmp_path, settings, sessions, difference):
    i2v.Item2Vec(4, epochs=1).fit([["a", "b"], ["c", "a"]], checkpoint=tmp_path / "run")
    before = (tmp_path / "run").read_bytes()
    with pytest.raises(i2v.InputError, match=difference):
        i2v.Item2Vec(4, epochs=1, **settings).fit(sessions, checkpoint=tmp_path / "run")
    assert (tmp_path / "run").read_bytes() == before


def test_other_files_are_not_taken_for_checkpoints(tmp_path):
    model = i2v.Item2Vec(4, epochs=1).fit([["a", "b"]], checkpoint=tmp_path / "run")
    model.save(tmp_path / "model")
    (tmp_path / "notes").write_text("keep me")
    for name, message in ("model", "not a checkpoint"), ("notes", "damaged"):
        with pytest.raises(i2v.I2vError, match=message):
            model.fit([["a", "b"]], checkpoint=tmp_path / name)
    with pytest.raises(i2v.ModelFileError, match="is a checkpoint"):
        i2v.load(tmp_path / "run")


def test_an_unwritable_path_is_reported_before_the_sessions_are_read(tmp_path):
    with pytest.raises(OSError, match="Cannot write"):
        i2v.Item2Vec().fit((1 // 0 for _ in "x"), checkpoint=tmp_path / "no" / "run")


def test_a_deterministic_checkpoint_of_another_version_is_resumed(tmp_path, monkeypatch):
    def fit():
        return i2v.Item2Vec(epochs=2, deterministic=True).fit(
            [["a", "b", "c"]] * 9, checkpoint=tmp_path / "c"
        )

    expected = fit()
    monkeypatch.setattr("i2v.training.checkpoint.__version__", "99.0")
    with pytest.warns(UserWarning, match="other bits"):
        assert fit().history == expected.history
