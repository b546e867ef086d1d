import hashlib
import os
import subprocess
import sys

import numpy as np
import pytest

from i2v.models import Doc2Vec, Word2Vec
from i2v.models.doc2vec import TaggedDocument

HS = {"hs": 1, "negative": 0}
MODES = [
    *(
        (Word2Vec, mode)
        for mode in ({"sg": 1}, {}, {"cbow_mean": 0}, {"sg": 1, **HS}, HS, {"sg": 1, "hs": 1})
    ),
    *((Doc2Vec, mode) for mode in ({"dm": 0}, {"dm": 0, "dbow_words": 1}, {"dm": 0, **HS}, {}, HS)),
    *((Doc2Vec, mode) for mode in ({"dm_mean": 0}, {"dm_concat": 1}, {"dm_concat": 1, **HS})),
]
SETTINGS = {
    "min_count": 1,
    "vector_size": 8,
    "window": 2,
    "epochs": 2,
    "deterministic": True,
    "compute_loss": True,
}

pytestmark = pytest.mark.filterwarnings("ignore:.*tags keep the vectors")


def digest(model):
    tables = [store.vectors for store in model._stores()] + [getattr(model, n) for n in model._output_names()]
    return hashlib.sha256(b"".join(map(bytes, tables))).hexdigest(), model.get_latest_training_loss()


@pytest.mark.parametrize("kernel", ["tile", "classic"])
@pytest.mark.parametrize(("cls", "mode"), MODES, ids=lambda value: getattr(value, "__name__", str(value)))
def test_the_same_bits_for_any_workers_from_a_list_or_a_file(cls, mode, kernel, topics, write_lines):
    lines = [*topics[:100], [], *topics[100:]]
    corpus = lines if cls is Word2Vec else [TaggedDocument(words, [i]) for i, words in enumerate(lines)]
    settings = SETTINGS | mode | ({"kernel": kernel, "epochs": 1, "window": 1} if kernel == "classic" else {})
    path = write_lines(lines)
    models = [cls(corpus, workers=n, **settings) for n in (1, 3)]
    models += [cls(corpus_file=path, workers=n, **settings) for n in (2, 8)]
    assert len(set(map(digest, models))) == 1


@pytest.mark.parametrize("words", [2, 200_000])
def test_tiny_and_large_vocabularies_and_the_seed(words):
    corpus = np.random.default_rng(0).integers(words, size=(2, 60_000))
    settings = SETTINGS | {"sg": 1, "sample": 0, "epochs": 1}
    digests = {digest(Word2Vec(corpus, workers=n, **settings)) for n in (1, 2, 3, 8)}
    assert len(digests) == 1 and digest(Word2Vec(corpus, seed=2, **settings)) not in digests


PROGRAM = """
from i2v.models.doc2vec import Doc2Vec, TaggedDocument
words = [{f"w{i * j % 97}" for j in range(20)} for i in range(3000)]
documents = [TaggedDocument(each, {f"t{i % 50}", f"u{i % 7}"}) for i, each in enumerate(words)]
model = Doc2Vec(documents, vector_size=4, epochs=1, hs=1, deterministic=True)
print(model.wv.index_to_key, model.dv.index_to_key, model.dv.vectors.tolist(), model.infer_vector(words[1]))
"""


def test_the_same_bits_under_any_hash_seed_even_from_sets():
    outputs = {
        subprocess.check_output([sys.executable, "-c", PROGRAM], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(outputs) == 1
