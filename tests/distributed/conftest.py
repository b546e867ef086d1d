import pytest

from i2v.distributed.local import local_client


@pytest.fixture(scope="module")
def two_workers():
    pytest.importorskip("distributed")
    with local_client(2, 1) as client:
        yield client


@pytest.fixture
def client(two_workers):
    two_workers.wait_for_workers(2, timeout=30)
    return two_workers


@pytest.fixture(scope="module")
def shop(tmp_path_factory, shelves):
    """A folder of session files of very different sizes, one compressed and one empty."""
    import gzip

    folder = tmp_path_factory.mktemp("shop")
    lines = [" ".join(map(str, session)) + "\n" for session in shelves()] + ["alone\n", "\n", "rare 0\n"]
    (folder / "a.txt").write_text("".join(lines[:2500]))
    (folder / "b.txt.gz").write_bytes(gzip.compress("".join(lines[2500:2990]).encode()))
    (folder / "c.txt").write_text("")
    (folder / "d.txt").write_text("".join(lines[2990:]))
    return folder
