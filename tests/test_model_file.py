import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import i2v
from i2v import model_file
from i2v.files import atomic_output, require_writable


@pytest.fixture(scope="module")
def model():
    return i2v.Item2Vec(4, epochs=2, workers=1).fit([["a", 7, "é"], [7, -1], ["alone"]] * 5)


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "shop.i2v")
    return tmp_path / "shop.i2v"


def same(one, other):
    arrays = one.state.arrays(), other.state.arrays()
    return (one.keys, one.history, one.settings()) == (other.keys, other.history, other.settings()) and all(
        np.array_equal(arrays[0][name], arrays[1][name]) for name in {*arrays[0], *arrays[1]}
    )


@pytest.mark.parametrize("mmap", [False, True])
def test_a_loaded_model_is_whole_aligned_and_read_only(model, path, mmap):
    loaded = i2v.load(path, mmap=mmap)
    assert same(model, loaded) and loaded.similar("a") == model.similar("a")
    assert loaded.vectors.ctypes.data % 64 == 0 and not loaded.vectors.flags.writeable
    loaded.save(path)  # over the file that it maps
    assert same(loaded, i2v.load(path))


def test_numpy_reads_the_file_without_pickle(model, path):
    with np.load(path, allow_pickle=False) as archive:
        assert np.array_equal(archive["vectors"], model.vectors)


@pytest.mark.parametrize("mmap", [False, True])
def test_damage_is_refused_or_harmless(model, path, mmap):
    whole, refused = path.read_bytes(), 0
    for at in range(0, len(whole), 23):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        try:
            assert same(model, i2v.load(path, mmap=mmap))  # padding, or a field that no reader uses
        except i2v.ModelFileError:
            refused += 1
    assert refused > len(whole) / 46
    for length in range(0, len(whole), 97):
        path.write_bytes(whole[:length])
        with pytest.raises(i2v.ModelFileError, match="damaged"):
            i2v.load(path, mmap=mmap)


def test_newer_and_foreign_files_are_named(path):
    stored = model_file.read(path)
    model_file.write(
        path, model_file.Stored("Item2Vec", stored.meta, {**stored.arrays, "vectors": np.zeros(3)})
    )
    with pytest.raises(i2v.ModelFileError, match="vectors has the wrong"):
        i2v.load(path)
    model_file.write(path, model_file.Stored("Future", {}, {}))
    with pytest.raises(i2v.ModelFileError, match=r"Future.*upgrade"):
        i2v.load(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("i2v.json", json.dumps({"version": model_file.FORMAT_VERSION + 1}))
    with pytest.raises(i2v.ModelFileError, match=r"format version 2.*upgrade"):
        i2v.load(path)


def test_a_full_disk_leaves_the_earlier_file_whole(path):
    before = path.read_bytes()
    code = """if True:
        import resource, sys, i2v
        model = i2v.Item2Vec(512, epochs=1).fit([list(range(50))])
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        model.save(sys.argv[1])"""
    result = subprocess.run(
        [sys.executable, "-c", code, path], capture_output=True, text=True, cwd=path.parent
    )
    assert "File too large" in result.stderr and path.name in result.stderr.splitlines()[-1]
    assert path.read_bytes() == before and os.listdir(path.parent) == [path.name]


def test_replacing_keeps_the_mode_and_follows_a_link(path):
    path.chmod(0o600)
    (link := path.with_name("link")).symlink_to(path)
    with atomic_output(link) as stream:
        stream.write(b"new")
    assert link.is_symlink() and path.read_bytes() == b"new" and path.stat().st_mode & 0o777 == 0o600


def test_paths_that_cannot_be_written_are_found_early(tmp_path):
    for path, size in (tmp_path / "no" / "folder", 0), (tmp_path, 0), (tmp_path / "huge", 1 << 60):
        with pytest.raises(OSError, match="Cannot write"):
            require_writable(path, size)
    assert not os.listdir(tmp_path)
