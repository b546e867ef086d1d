"""What cannot be done across machines is refused before a cluster starts."""

import os
import sys

import pytest

import i2v
from i2v.distributed import cluster, fit

pytest.importorskip("distributed")

LOG = {"item": "sku", "session": "visit", "user": "user"}


@pytest.fixture(autouse=True)
def no_cluster(monkeypatch, tmp_path):
    monkeypatch.setattr(cluster, "local_client", lambda *_: pytest.fail("a cluster was started"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.txt").write_text("a b\n")
    (tmp_path / "log.csv").write_text("sku,visit,user\na,1,1\n")
    os.mkfifo(tmp_path / "pipe")


@pytest.mark.parametrize(
    ("settings", "source", "options", "message"),
    [
        ({}, "s.txt", {"catalog": object()}, "catalog is not supported"),
        ({"category": "shelf"}, "s.txt", {}, "catalog is not supported"),
        ({"content": True}, "s.txt", {}, "catalog is not supported"),
        ({"category_negative": 2}, "s.txt", {}, "category_negative needs categories"),
        ({"purchase_weight": 2}, "log.csv", LOG, "purchase_weight needs"),
        ({}, "log.csv", LOG | {"max_user_events": 9}, "max_user_events is not supported"),
        ({}, "log.csv", LOG | {"since": "2024-01-01"}, "since needs the time column"),
        ({}, "log.csv", LOG | {"item_map": 3}, "item_map must be"),
        ({}, "log.csv", {}, "is a table"),
        ({}, "s.txt", {"user": "user"}, "user is for an event log"),
        ({}, "s.txt", {"colour": "red"}, "colour is not an option"),
        ({}, "s.txt", {"separator": "::"}, "one ASCII character"),
        ({}, [["a", "b"]], {"separator": ","}, "separator is for files"),
        ({}, "pipe", {}, "not a regular file"),
        ({}, ["s.txt", "s.txt"], {}, "named twice"),
        ({}, "s.txt", {"workers": 0}, "workers must be"),
        ({}, "s.txt", {"client": 8786}, "client must be"),
    ],
)
def test_options(settings, source, options, message):
    with pytest.raises(i2v.InputError, match=message):
        fit(i2v.Item2Vec(**settings), source, **options)


def test_other_models_paths_and_columns():
    dd, pd = pytest.importorskip("dask.dataframe"), pytest.importorskip("pandas")
    with pytest.raises(i2v.InputError, match="only Item2Vec"):
        fit(i2v.models.Word2Vec(), "s.txt")
    with pytest.raises(FileNotFoundError):
        fit(i2v.Item2Vec(), "missing.txt")
    with pytest.raises(OSError, match="Cannot write"):
        fit(i2v.Item2Vec(), "s.txt", checkpoint="missing/run")
    frame = dd.from_pandas(pd.read_csv("log.csv"), 1)
    with pytest.raises(i2v.InputError, match="no column 'product'"):
        fit(i2v.Item2Vec(), frame, item="product", user="user")
    with pytest.raises(i2v.InputError, match="name the data frame's columns"):
        fit(i2v.Item2Vec(), frame)


def test_without_dask_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(i2v.I2vError, match=r"pip install \"i2v\[dask\]\""):
        fit(i2v.Item2Vec(), "s.txt")
