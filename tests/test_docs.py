"""Each page's examples run in order, in a folder with the files that they name."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import i2v
from i2v.cli import COMMANDS, main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```|^(?:    )?(i2v (?:[a-z2]+) +[^\n]*)$", re.MULTILINE | re.DOTALL)
PLACEHOLDER = re.compile(r"\b(MODEL|INPUT|FILE|ADDRESS)\b|full\.txt|://")


def examples(page):
    found = EXAMPLE.findall(page.read_text(encoding="utf-8"))
    return [
        (code, line)
        for code, line in found
        if code or (line.split()[1] in COMMANDS and not PLACEHOLDER.search(line))
    ]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("docs"), np.random.default_rng(0)
    numbers = np.arange(70)
    products = pd.DataFrame(
        {"sku": [f"sku-{n}" for n in numbers], "market": [f"m{n // 10 % 6}" for n in numbers]}
    )
    products = products.assign(
        title=products.market + " thing", name="thing", category=products.market, price=numbers + 0.5
    ).assign(tags='["a", "b"]', image=[f"[{n % 60 / 10}, 1.0]" for n in numbers])
    for name, rows in ("products", slice(60)), ("items", slice(60)), ("new", slice(60, None)):
        products[rows].to_csv(folder / f"{name}.csv", index=False)
    visits = np.repeat(np.arange(400), 5)
    events = products.iloc[visits % 6 * 10 + rng.integers(10, size=len(visits))][["sku", "market"]].assign(
        visit=visits,
        user_id=visits % 90,
        ts=pd.Timestamp("2024-03-01") + pd.to_timedelta(visits * 120 + np.arange(len(visits)) % 5, "m"),
        type=rng.choice(["view", "buy"], len(visits)),
    )
    events.to_csv(folder / "events.csv", index=False)
    (folder / "logs").mkdir()
    for name in "events", "today", "logs/part-0":
        events.to_parquet(folder / f"{name}.parquet", index=False)
    invoices = events.rename(columns={"sku": "StockCode", "visit": "InvoiceNo", "ts": "InvoiceDate"})
    invoices.assign(Quantity=1, UnitPrice=2.5).to_csv(folder / "invoices.csv.gz", index=False)
    lines = events.groupby("visit").sku.agg(" ".join)
    for name in "sessions.txt", "text.txt", "logs/a.txt.gz":
        lines.to_csv(folder / name, index=False, header=False)
    products.sku.to_csv(folder / "in_stock.txt", index=False, header=False)
    sessions = i2v.read_events(events, item="sku", user="user_id", time="ts")
    for name in "shop.i2v", "yesterday.i2v":
        i2v.Item2Vec(epochs=2).fit(sessions).save(folder / name)
    return folder


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "shop"))
    names = {
        "i2v": i2v,
        "sessions": i2v.read_events("events.csv", item="sku", user="user_id", time="ts"),
        "catalog": i2v.read_catalog("products.csv", item="sku", text="title"),
        "model": i2v.load("shop.i2v"),
        "in_stock": ["sku-1", "sku-2", "sku-3"],
    }
    for code, line in examples(page):
        if line:
            Path("shop.checkpoint").unlink(missing_ok=True)
            assert main(shlex.split(re.sub(r"\b5m\b", "3s", line), comments=True)[1:]) == 0, line
        elif "pretrained=True" not in code and "://" not in code:  # those need other machines
            exec(compile(code.replace('"5m"', '"3s"'), page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
