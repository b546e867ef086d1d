"""What gensim saved. The first byte says whether the rest is the pickle or an array that lies beside it."""

import pickle
import pickletools
import random
from itertools import pairwise

from using import use

from i2v import ModelFileError
from i2v.models import KeyedVectors

FILES = {0: "model", 1: "apart.vectors.npy", 2: "apart.gz.vectors.npz"}
SENTENCES = [["tent", "stove", "pan"], ["stove", 7, "tent"]]
VALUES = (
    None,
    True,
    0,
    -1,
    3,
    2**31,
    2**70,
    0.5,
    float("nan"),
    "",
    "O8",
    "f8",
    "U9",
    b"",
    (),
    (10**9, 0),
    [],
    {},
)


def seeds(folder):
    from gensim.models import Doc2Vec, Word2Vec, doc2vec

    settings = {"vector_size": 2, "min_count": 1, "epochs": 1, "workers": 1, "window": 1, "sample": 0}
    documents = [doc2vec.TaggedDocument(words, [n, "tag"]) for n, words in enumerate(SENTENCES)]
    models = Word2Vec(SENTENCES, hs=1, **settings), Doc2Vec(documents, dm_concat=1, **settings)
    for model in *models, models[0].wv:
        for protocol in 2, 4, 5:
            model.save(str(folder / "model"), pickle_protocol=protocol)
            yield b"\0" + (whole := (folder / "model").read_bytes())
            yield b"\0" + b"".join(op for op in instructions(whole) if op[:1] != pickle.FRAME)
    for choice, name in (1, "apart"), (2, "apart.gz"):
        models[0].wv.save(str(folder / name), separately=["vectors"])
        yield bytes([choice]) + (folder / FILES[choice]).read_bytes()


def instructions(data):
    starts = [start for _, _, start in pickletools.genops(data)]
    return [data[start:end] for start, end in pairwise([*starts, starts[-1] + 1])]


def mutate(data, seed):
    """Changes whole instructions, since most changes to bytes end the reading at once."""
    try:
        ops = [op for op in instructions(data[1:]) if op[:1] != pickle.FRAME]
    except Exception:
        return None
    rng = random.Random(seed)
    at = rng.randrange(len(ops))
    value = pickletools.optimize(pickle.dumps(rng.choice(VALUES), 3))[2:-1]
    alike = rng.choice([op for op in ops if op[0] == ops[at][0]])
    ops[at] = rng.choice([alike, alike, rng.choice(ops), value, ops[at] + pickle.POP + value, b""])
    return data[:1] + b"".join(ops)


def check(data, folder):
    if not data:
        return
    name = FILES.get(data[0], "model")
    (folder / name).unlink(missing_ok=True)  # an earlier model may still map it
    (folder / name).write_bytes(data[1:])
    try:
        model = KeyedVectors.load(folder / name.partition(".vectors")[0])
    except (ModelFileError, FileNotFoundError):
        return
    except MemoryError as error:
        assert "is free" in str(error) or data[0] == 2  # NumPy refuses a compressed array itself
        return
    use(model, folder)
