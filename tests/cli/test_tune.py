import json
import sys

import pytest

from i2v.cli import main, tune
from i2v.evaluation import Estimate
from i2v.tuning import Trial, Tuning


@pytest.fixture
def path(tmp_path):
    (tmp_path / "s.txt").write_text("".join(f"{i % 9} {i % 9 + 10} {i % 4 + 20}\n" for i in range(200)))
    return str(tmp_path / "s.txt")


def test_given_settings_stay_even_at_their_defaults(path, capsys):
    pytest.importorskip("optuna")
    assert main(["tune", path, "--trials", "3", "--window", "5", "--vector-size", "8", "--json"]) == 0
    printed = capsys.readouterr()
    result = json.loads(printed.out)
    assert len(result["trials"]) == printed.err.count("--alpha") == 3
    assert "window" not in result["best"]["settings"]
    assert (result["settings"]["window"], result["settings"]["vector_size"]) == (5, 8)


def test_the_advice_is_options_of_train(path, capsys, monkeypatch, tmp_path):
    pytest.importorskip("optuna")
    trials = [Trial({}, 0.1, 0.1, 1), Trial({"ns_exponent": -1.5e-05, "epochs": 3}, 0.2, 0.2, 1)]
    result = Tuning(
        trials[1].settings, True, "similar", 20, trials[1], Estimate(0.1, -0.1, 0.3), trials, 0.5, 2
    )
    monkeypatch.setattr(tune, "tune", lambda *_, **__: result)
    assert main(["tune", path]) == 0
    *account, advice = capsys.readouterr().out.splitlines()
    assert "50.0% of the training" in account[1] and "may be chance" in account[-1]
    assert main(["train", path, "-o", str(tmp_path / "m"), *advice.split()]) == 0
    assert "3 epochs" in capsys.readouterr().out


def test_without_optuna_nothing_is_read(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    assert main(["tune", "absent.txt"]) == 2
    assert capsys.readouterr().err == "i2v: tuning needs Optuna: pip install optuna\n"
