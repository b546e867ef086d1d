"""What a program does with a model that has loaded."""

from contextlib import suppress

import i2v
import i2v.export
import i2v.models.doc2vec
import i2v.neighbours
from i2v.models import Doc2Vec, KeyedVectors, Word2Vec

LARGE = 200  # beyond it, a setting may ask for a long job, which is no hang


class BrokenCode(BaseException):
    """C code failed without saying why. No step may suppress this."""


def is_heavy(model):
    sizes = (vars(model).get(name) for name in ("vector_size", "layer1_size", "window", "negative", "epochs"))
    return any(isinstance(size, int | float) and size > LARGE for size in sizes)


def use(model, folder):
    if isinstance(model, KeyedVectors | Word2Vec):
        # Users may assign anything to these classes' attributes, and it is saved. So any error will do.
        steps, allowed = gensim_steps(model, folder), Exception
    else:
        steps, allowed = own_steps(model, folder), i2v.I2vError
    for step in steps:
        with suppress(allowed):
            try:
                step()
            except SystemError as error:
                raise BrokenCode from error


def own_steps(model, folder):
    yield lambda: model.save(folder / "again")
    if not hasattr(model, "similar"):
        yield lambda: model.infer([["tent", "stove"]])
        return
    keys = [*model.keys[:2], "tent"]
    yield lambda: model.items
    yield lambda: model.similar(keys[0], 3)
    yield lambda: model.export(folder / "neighbours.csv", 2)
    if isinstance(model, i2v.Item2Vec):
        yield lambda: model.recommend(keys, exclude_seen=False, fallback=True)
        yield lambda: model.complements(keys[0])
        if not is_heavy(model):
            yield lambda: model.update([[*keys, "new"]])


def gensim_steps(model, folder):
    vectors = vars(model).get("wv", model)
    yield lambda: vectors.most_similar(vectors.index_to_key[0])
    yield lambda: vectors.save_word2vec_format(folder / "vectors")
    if not isinstance(model, Word2Vec) or is_heavy(model) or not isinstance(vectors, KeyedVectors):
        return
    words = ["tent", "stove", "pan", 7, "new"]
    corpus = [i2v.models.doc2vec.TaggedDocument(words, [0])] if isinstance(model, Doc2Vec) else [words]
    if is_heavy(vectors) or (isinstance(vars(model).get("dv"), KeyedVectors) and is_heavy(model.dv)):
        return
    yield lambda: model.infer_vector(words) if isinstance(model, Doc2Vec) else model.score([words])
    yield lambda: model.train(corpus, total_examples=1, epochs=1)
    yield lambda: model.build_vocab(corpus * 5, update=True)
    yield lambda: model.train(corpus, total_examples=1, epochs=1)
