import json

import i2v
from i2v.cli import demo, main
from i2v.demo import generate_shop


def test_the_demo_learns_the_shop_and_saves_its_model(capsys, tmp_path):
    assert main(["demo", "-o", str(tmp_path / "m.i2v"), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert all("moka pot" in key for key, _ in result["neighbours"]["Nordic moka pot, red"])
    methods = result["evaluation"]["tasks"]["next"]["methods"]
    assert methods["i2v"]["recall"]["low"] > 2 * methods["popularity"]["recall"]["high"]
    assert "Nordic moka pot, red" in i2v.load(tmp_path / "m.i2v")


def test_the_demo_prints_recall_beside_the_baselines(capsys, monkeypatch):
    monkeypatch.setattr(demo, "generate_shop", lambda: [demo.EXAMPLES, *generate_shop(300)])
    monkeypatch.setattr(demo, "TEST_SESSIONS", 20)
    assert main(["demo"]) == 0
    names = [line.split("  ")[-1] for line in capsys.readouterr().out.splitlines()[-5:]]
    assert names == ["i2v", "vectors alone", "popularity", "trending", "co-visitation"]
