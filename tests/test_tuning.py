import sys

import pytest

import i2v
from i2v import tuning
from i2v.demo import generate_shop

SMALL = {"vector_size": 8, "workers": 1}


@pytest.fixture(scope="module")
def sessions():
    pytest.importorskip("optuna")
    return generate_shop(600)


@pytest.fixture
def clock(monkeypatch):
    """Time passes only in fits: a second for 100,000 events at the default window."""
    now, fit = [0.0], i2v.Item2Vec.fit

    def timed(model, sessions, **options):
        settings = model.resolved(len(sessions.tokens))
        now[0] += len(sessions.tokens) * settings.epochs * settings.window / 5e5
        return fit(model, sessions, **options)

    monkeypatch.setattr(tuning, "monotonic", lambda: now[0])
    monkeypatch.setattr(i2v.Item2Vec, "fit", timed)
    return now


@pytest.mark.parametrize(("budget", "whole"), [(1, False), (9, True)])
def test_the_budget_holds_by_training_on_less(sessions, clock, monkeypatch, budget, whole):
    monkeypatch.setattr(tuning, "_FIRST_EVENTS", 200)
    result = i2v.tune(sessions, budget, **SMALL)
    assert budget / 2 < clock[0] == result.seconds <= budget
    assert len(result.trials) >= 4
    assert (result.share == 1) == whole


def test_smoothing_is_not_searched_without_covisits(sessions):
    result = i2v.tune(sessions, "1h", trials=2, covisits=False, epochs=1, **SMALL)
    assert [set(trial.settings) for trial in result.trials] == [
        {*tuning.SEARCHED} - {"smoothing", "epochs"}
    ] * 2


def test_poor_defaults_are_beaten_and_given_settings_stay(monkeypatch):
    pytest.importorskip("optuna")
    fit = i2v.Item2Vec.fit

    def spoiled(model, sessions, **options):
        assert model.negative == 3
        return fit(model, [[0, 1]] if model.alpha is None else sessions, **options)

    monkeypatch.setattr(i2v.Item2Vec, "fit", spoiled)
    seen = []
    sessions = [[i % 50, 50 + i % 50] for i in range(1000)]
    result = i2v.tune(sessions, "1h", k=2, trials=4, on_trial=seen.append, negative=3, **SMALL)
    assert seen == result.trials and len(seen) == 4
    assert result.best.recall == max(trial.recall for trial in seen)
    assert result.improved and result.gain.low > 0
    assert result.gain.value == pytest.approx(result.best.checked_recall - seen[0].checked_recall)
    assert result.settings == SMALL | {"negative": 3} | result.best.settings


def test_the_defaults_stay_unless_beaten(sessions):
    result = i2v.tune(sessions, trials=1, task="next", **SMALL)
    assert not result.improved and result.settings == SMALL


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 0}, "above 0"),
        ({"budget": "soon"}, "length of time"),
        ({"task": "best"}, "task must be"),
        ({"task": "basket"}, "a case of the task 'basket'"),
        ({"trials": 0}, "trials must be"),
        (dict.fromkeys(tuning.SEARCHED, 1), "nothing is left"),
    ],
)
def test_bad_requests_are_refused(sessions, options, message):
    with pytest.raises(i2v.InputError, match=message):
        i2v.tune(sessions, **options)


def test_without_optuna_the_install_command_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(i2v.I2vError, match="pip install optuna"):
        i2v.tune([["a", "b"]] * 10)
