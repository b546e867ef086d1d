"""A small file that claims a billion rows is refused, in a process that may use 1 GB."""

import gzip
import io
import json
import os
import pickle
import struct
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.lib import format as npy

SAVED = Path(__file__).parents[1] / "saved" / "version-1"
BILLION = 10**9
LOAD_EACH = """
    import resource, sys
    resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
    import i2v
    from i2v.models import KeyedVectors
    for name in sys.argv[1:]:
        try:
            if name.endswith(".i2v"):
                i2v.load(name, mmap="mapped" in name)
            elif name.endswith(".kv"):
                KeyedVectors.load(name)
            else:
                KeyedVectors.load_word2vec_format(name, binary=".bin" in name)
        except (i2v.I2vError, MemoryError) as error:
            print(error)
    # The peak of what was reserved, whether or not it was used.
    print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmPeak")))
"""


def array_header(shape, descr="<f4"):
    npy.write_array_header_1_0(
        stream := io.BytesIO(), {"descr": descr, "fortran_order": False, "shape": shape}
    )
    return stream.getvalue()


def model_with(kind, members=None, meta=None):
    """A saved file with other members or attributes, and the right checksums."""
    with zipfile.ZipFile(SAVED / f"{kind}.i2v") as old, zipfile.ZipFile(stream := io.BytesIO(), "w") as new:
        header = json.loads(old.read("i2v.json"))
        header["meta"] |= meta or {}
        changed = {"i2v.json": json.dumps(header), **(members or {})}
        for name in old.namelist():
            new.writestr(name, changed.get(name) or old.read(name))
    return stream.getvalue()


def with_first_size(file, offset):
    """The ZIP directory gives the first member 2 GB."""
    at = file.index(b"PK\1\2") + offset
    return file[:at] + struct.pack("<I", 2 * BILLION) + file[at + 4 :]


def gensim_pickle(**attributes):
    state = pickle.dumps(attributes, 2)[2:-1]
    return b"\x80\2cgensim.models.keyedvectors\nKeyedVectors\n)\x81" + state + b"b."


def claims():
    """Each file's name, its content, and words of its refusal."""
    for name in "vectors.txt", "vectors.bin":
        yield name, b"1000000000 300\ntent 0.5", "announces 1,000,000,000 rows"
        yield f"{name}.gz", gzip.compress(b"1000000000 300\ntent 0.5"), "with 1,000,000,000 rows"
    yield "wide.txt", b"0 999999999999999999\n", "the limit is"
    table = {"vectors.npy": array_header((BILLION, 4)) + bytes(96)}
    for name in "copied.i2v", "mapped.i2v":
        yield name, model_with("Item2Vec", table), "does not hold the array"
    for offset in 20, 24:
        yield f"member-{offset}.i2v", with_first_size(model_with("Item2Vec"), offset), "outside the file"
    for shape in (BILLION, 0), (0, BILLION):
        empty = model_with("Word2Vec", {"syn1neg.npy": array_header(shape)})
        yield f"empty-{shape[0]}.i2v", empty, "claims the shape"
        yield f"empty-{shape[0]}.kv", gensim_pickle(vectors=np.zeros(shape, np.float32)), "claims the shape"
    nothing = {"key_to_index.npy": array_header((10**7, 0), "<i8")}
    yield "rows.i2v", model_with("KeyedVectors", nothing), "not a list of row numbers"
    hollow = {"array": "key_to_index"}
    for name, value, words in [
        ("tuple", {"tuple": hollow}, "in place of a list"),
        ("dict", {"dict": [hollow, hollow]}, "in place of a list"),
        ("cells", {"cells": [hollow, "|O", [BILLION]]}, "in place of a list"),
        ("ragged", {"ragged": [{"array": "vectors"}, hollow]}, "are not a list"),
        ("no-cells", {"cells": [[], "|O", [BILLION, 0]]}, "claims the shape"),
        ("text", {"cells": [["a"] * 10, "<U99999999", [10]]}, "is free"),
        ("void", {"scalar": ["V1", BILLION]}, "of the type 'V1'"),
    ]:
        yield f"{name}.i2v", model_with("KeyedVectors", nothing, {"note": value}), words
    yield "memo.kv", b"\x80\2N" + pickle.LONG_BINPUT + struct.pack("<I", BILLION) + b".", "numbers an object"
    for name in "BINBYTES8", "BYTEARRAY8", "BINUNICODE8", "FRAME":
        content = b"\x80\5" + getattr(pickle, name) + struct.pack("<Q", 4 * BILLION) + b"."
        yield f"{name}.kv", content, "announces 4,000,000,000 bytes"
    yield "apart.kv", gensim_pickle(__numpys=["vectors"]), "apart.kv.vectors.npy is unreadable"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="AddressSanitizer reserves terabytes")
def test_each_claim_is_refused_before_memory_is_reserved(tmp_path, python):
    names, contents, refusals = zip(*claims(), strict=True)
    for name, content in zip(names, contents, strict=True):
        (tmp_path / name).write_bytes(content)
    (tmp_path / "apart.kv.vectors.npy").write_bytes(array_header((BILLION, 300)) + np.ones(9).tobytes())
    *messages, peak_kb = python(LOAD_EACH, *names, OPENBLAS_NUM_THREADS="1")
    assert [pair for pair in zip(refusals, messages, strict=True) if pair[0] not in pair[1]] == []
    assert int(peak_kb) < 600_000
