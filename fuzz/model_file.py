"""Model files. An input is a list of changes to one of tests/saved, after which the checksums are put right.

Its first byte chooses the file, and the second the layer to change. Each further eight are one change.
"""

import copy
import io
import json
import struct
import zipfile
from pathlib import Path

import numpy as np
from using import use

import i2v
import i2v.models.persistence

SAVED = [path.read_bytes() for path in sorted(Path(__file__).parents[1].glob("tests/saved/*/*.i2v"))]
CHANGE = struct.Struct("<BBHi")  # what to do, to which member, where in it, and a number
DTYPES = "?", "u1", "u2", "i4", "i8", "u8", "f2", "f4", "f8", ">f4", ">i8", "U1", "c8"
NUMBERS = 0, 1, -1, 2, 255, 10**9, 2**31, -(2**63), 2**63 - 1, 0.5, 1e-40, 3e38, float("nan"), float("inf")
TAGS = (
    "tuple",
    "set",
    "dict",
    "Counter",
    "defaultdict",
    "array",
    "named",
    "scalar",
    "ragged",
    "cells",
    "model",
)
VALUES = [
    *NUMBERS,
    10**30,
    None,
    True,
    "",
    "\ud800",
    "U99999999",
    "V999999999",
    "classic",
    "sgd",
    [],
    {},
    [[]],
]
# What Item2Vec needs to resume the saved checkpoint.
SESSIONS = [["tent", "stove", 7], ["stove", "pan"], ["é", 7, "tent"], ["alone"]] * 5
SETTINGS = i2v.load(Path(__file__).parents[1] / "tests/saved/version-1/Item2Vec.i2v").state.trained_with


def seeds(_):
    return [bytes([file, layer]) + bytes(range(8)) for file in range(len(SAVED)) for layer in range(8)]


def parsed(file):
    with zipfile.ZipFile(io.BytesIO(file)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members["i2v.json"])
    return members, header, {name: np.load(io.BytesIO(members[f"{name}.npy"])) for name in header["arrays"]}


PARSED = [parsed(file) for file in SAVED]


def changed_bytes(data, action, at, number):
    at %= len(data) + 1
    new = [bytes([number & 0xFF]), struct.pack("<i", number), b"%d" % number, b""][action % 4]
    return data[:at] + new + data[at + [len(new), 1, 0][action // 4 % 3] :]


def places(node):
    """Every (container, key) in a JSON tree."""
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def change_header(header, action, at, number):
    if not (everywhere := list(places(header))):
        return
    (node, key), (other, other_key) = everywhere[at % len(everywhere)], everywhere[number % len(everywhere)]
    value, tag = VALUES[number % len(VALUES)], TAGS[number % len(TAGS)]
    if action % 6 == 5:
        del node[key]
    else:
        choices = number, value, other[other_key], {tag: node[key]}, {tag: [node[key], value]}
        node[key] = copy.deepcopy(choices[action % 6])


def changed_array(array, action, at, number):
    array, value = array.copy(), np.array(NUMBERS[number % len(NUMBERS)])
    cell = slice(at % max(1, array.size), None if action & 0x80 else at % max(1, array.size) + 1)
    match action % 6:
        case 0 | 1:
            array.reshape(-1)[cell] = (value if action % 2 else np.array(number)).astype(array.dtype)
        case 2:
            return array.astype(DTYPES[number % len(DTYPES)])
        case 3:
            return np.resize(array, [(size + number) % 9 if at >> axis & 1 else size % 10**6
                                     for axis, size in enumerate(array.shape)])  # fmt: skip
        case 4:
            return np.resize(array, [(), (array.size,), (array.size, 1), (10**9, 0), (0, 10**9)][at % 5])
        case 5:
            array.reshape(-1).view(np.uint8)[cell] = number & 0xFF
    return array


def damaged_file(file, layer, changes):
    if layer == 0:
        data = SAVED[file]
        for action, _, at, number in changes:
            data = changed_bytes(data, action, at, number)
        return data
    members, header, arrays = dict(PARSED[file][0]), copy.deepcopy(PARSED[file][1]), dict(PARSED[file][2])
    for action, member, at, number in changes:
        if layer == 1:
            name = list(members)[member % len(members)]
            members[name] = changed_bytes(members[name], action, at, number)
        elif member % 2:
            change_header(header, action, at, number)
            members["i2v.json"] = json.dumps(header)
        elif (array := arrays[name := list(arrays)[member // 2 % len(arrays)]]).dtype.kind in "biuf":
            arrays[name] = changed_array(array, action, at, number)
            np.save(stream := io.BytesIO(), arrays[name])
            members[f"{name}.npy"] = stream.getvalue()
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def check(data, folder):
    if len(data) < 2:
        return
    file, changes = data[0] % len(SAVED), data[2:34]
    changes = CHANGE.iter_unpack(changes[: len(changes) // CHANGE.size * CHANGE.size])
    (path := folder / "model").unlink(missing_ok=True)  # an earlier model may still map it
    path.write_bytes(damaged_file(file, data[1] // 2 % 4, changes))
    try:
        if PARSED[file][1]["kind"] == "Checkpoint":
            model = i2v.Item2Vec(**SETTINGS).fit(SESSIONS, checkpoint=path)
        else:
            model = i2v.load(path, mmap=bool(data[1] % 2))
    except i2v.I2vError:
        return
    except MemoryError as error:
        assert "is free" in str(error)
        return
    use(model, folder)
