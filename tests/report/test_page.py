import json
import re
import shutil

import numpy as np
import pytest

import i2v
from i2v.report import sample, write_report
from i2v.report.layout import lay_out

MARKUP = "</script><!-- <b id=bold>Crème</b> <img src=x> $data &amp; \u2028"
LONG_ID = 2**63 - 1


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    sessions = [(LONG_ID - 20 * rng.integers(10) - rng.integers(20, size=5)).tolist() for _ in range(1000)]
    return i2v.Item2Vec(vector_size=16, epochs=3).fit([*sessions, ["alone"]])


def data_of(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text("utf-8"))[1])


def test_the_page_holds_the_model_s_neighbours(model, tmp_path):
    write_report(model, path := tmp_path / "r.html")
    data = data_of(path)
    assert len(data["neighbours"]) == len(data["x"]) == 200
    for key, others, cosines in zip(data["keys"], data["neighbours"], data["cosines"], strict=True):
        keys, scores = zip(*model.similar(int(key)), strict=True)
        assert {int(data["keys"][other]) for other in others} == set(keys)
        assert cosines == pytest.approx(100 * np.array(scores), abs=0.51)
    assert "all 200 items" in path.read_text("utf-8") and "Not measured" in path.read_text("utf-8")


def test_a_page_that_would_be_too_large_holds_a_sample_and_says_so(model, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "MOST_BYTES", 40_000)
    items = model.keys[:200]
    catalog = i2v.read_catalog({"id": items, "title": ["é" * 5000] * 200}, item="id", text="title")
    write_report(model, path := tmp_path / "r.html", catalog=catalog)
    data = data_of(path)
    assert path.stat().st_size < 60_000 and data["keys"][0] == str(model.keys[0])
    assert f"a sample of {len(data['neighbours'])} of the 200 items" in path.read_text("utf-8")
    assert np.max(data["neighbours"]) < len(data["keys"]) == len(data["titles"])


@pytest.mark.filterwarnings("ignore:no item was trained")
@pytest.mark.parametrize("sessions", [[["a", "a"]], [["a", "b"]]])
def test_the_smallest_models_have_a_page(sessions, tmp_path):
    write_report(i2v.Item2Vec(vector_size=1, epochs=1).fit(sessions), path := tmp_path / "r.html")
    assert not re.search(r"\b(nan|inf)\b", path.read_text("utf-8"), re.IGNORECASE)


def test_the_map_keeps_groups_apart():
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(20), 20)
    vectors = rng.normal(size=(20, 32))[group] + 0.5 * rng.normal(size=(400, 32))
    places, _ = lay_out(vectors, 20 * group[:, None] + rng.integers(20, size=(400, 10)))
    nearest = np.argsort(abs(places[:, None] - places), axis=1)[:, 1]
    assert np.mean(group[nearest] == group) > 0.95


def test_in_a_browser_search_and_map_work_and_markup_stays_text(model, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no Chromium")
    titles = {key: MARKUP if key == LONG_ID else f"Product {LONG_ID - key}" for key in model.keys[:200]}
    catalog = i2v.read_catalog({"id": list(titles), "title": list(titles.values())}, item="id", text="title")
    evaluation = i2v.evaluate(model, [[LONG_ID, LONG_ID - 1], [LONG_ID - 2, LONG_ID]])
    evaluation.notes.append(MARKUP)
    write_report(model, path := tmp_path / "r.html", catalog=catalog, evaluation=evaluation, title=MARKUP)
    shown = catalog.titles(i2v.keys.Keys([LONG_ID]))[0].as_py()

    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        problems, requests = [], []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())

        page.fill("#search", "CREME bold")
        assert page.locator("#matches li").count() == 1
        page.press("#search", "Enter")
        assert page.text_content("#chosen").startswith(f"{shown} {LONG_ID}")
        expected = [titles[key] for key, _ in model.similar(LONG_ID)]
        assert page.locator("#neighbours bdi").all_text_contents() == expected
        page.click("#neighbours button")
        assert page.text_content("#chosen bdi") == expected[0]

        page.fill("#search", "no such thing")
        assert "No item" in page.text_content("#matches")
        page.fill("#search", "")
        x, y = page.evaluate("place(7)")
        page.click("#map", position={"x": x, "y": y})
        assert page.text_content("#chosen bdi") == page.text_content("#pointed bdi")
        assert page.evaluate("canvas.getContext('2d').getImageData(...place(7), 1, 1).data[3]") > 0

        assert page.text_content("h1") == MARKUP and MARKUP in page.text_content("#recall")
        assert page.locator("#bold, img").count() == 0
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert (problems, requests) == ([], [path.as_uri()])
