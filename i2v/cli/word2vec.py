"""`i2v word2vec`: the flags, defaults and files of word2vec.c."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from i2v import search, word2vec_format
from i2v.cli import Parser
from i2v.cli.outputs import require_outputs
from i2v.corpus import Sessions
from i2v.corpus.text import tokenise_files
from i2v.errors import InputError
from i2v.files import COMPRESSED_SUFFIXES
from i2v.machine import thread_count
from i2v.models.callbacks import CallbackAny2Vec
from i2v.models.word2vec import Word2Vec

SENTENCE_END = "</s>"
_CLUSTER_ROUNDS = 10
_SCORES_AT_ONCE = 1 << 22
_NUMBERS: list[tuple[str, type, Any, float, str]] = [  # flag, type, default, least value, meaning
    ("size", int, 100, 1, "numbers in a vector"),
    ("window", int, 5, 1, "how far a word's context reaches"),
    ("sample", float, 1e-3, 0, "subsample words with more than this share of the text; 0 for none"),
    ("hs", int, 0, 0, "1 for hierarchical softmax"),
    ("negative", int, 5, 0, "negatives for each prediction"),
    ("threads", int, 12, 1, "threads, up to the number of cores"),
    ("iter", int, 5, 1, "epochs"),
    ("min-count", int, 5, 0, "leave out rarer words"),
    ("alpha", float, None, 0, "the first learning rate (default: 0.05 for CBOW, 0.025 for skip-gram)"),
    ("classes", int, 0, 0, "write each word's cluster, of this many, and not its vector"),
    ("debug", int, 2, 0, "0 is silent, 1 reports the vocabulary, 2 also each epoch"),
    ("binary", int, 0, 0, "1 writes the vectors in binary"),
    ("cbow", int, 1, 0, "1 for CBOW, 0 for skip-gram"),
    ("seed", int, 1, 0, "of the random numbers"),
    ("deterministic", int, 0, 0, "1 gives the same bits for any -threads"),
]


def _parser() -> argparse.ArgumentParser:
    parser = Parser(prog="i2v word2vec", description="Train word vectors as word2vec.c does.", add_help=False)
    parser.add_argument("-h", "-help", "--help", action="store_true", help="show this and stop")
    parser.add_argument("-train", metavar="FILE", help="UTF-8 text with a sentence on each line")
    parser.add_argument("-output", metavar="FILE", help="where the vectors or clusters go")
    parser.add_argument("-save-vocab", metavar="FILE", help="write the words and their counts")
    parser.add_argument("-read-vocab", metavar="FILE", help="take the words and their counts from here")
    for flag, kind, default, _, meaning in _NUMBERS:
        text = meaning if default is None else f"{meaning} (default: {default})"
        parser.add_argument(f"-{flag}", type=kind, default=default, metavar="N", help=text)
    return parser


def _check(options: argparse.Namespace) -> None:
    if not options.train or not (options.output or options.save_vocab):
        raise InputError("give -train FILE, and -output FILE or -save-vocab FILE")
    for flag, _, _, least, _ in _NUMBERS:
        if (value := getattr(options, flag.replace("-", "_"))) is not None and not least <= value < 2**31:
            raise InputError(f"-{flag} must be from {least} to {2**31 - 1}, not {value}")
    require_outputs([options.output], [options.read_vocab])  # -save-vocab may rewrite it
    require_outputs([options.output, options.save_vocab], [options.train])


class _EpochReport(CallbackAny2Vec):
    def on_epoch_end(self, model: Any) -> None:
        latest = model.history[-1]
        rate = latest["events"] / max(latest["seconds"], 1e-9)
        print(f"Epoch {len(model.history)} of {model.epochs}: {rate:,.0f} words/s", file=sys.stderr)


def main(argv: list[str]) -> int:
    """Run with the arguments that follow `i2v word2vec`, and return the exit status."""
    parser = _parser()
    options = parser.parse_args(argv)
    if options.help or not argv:
        parser.print_help()
        return 0
    _check(options)
    model = _model(options)
    sentences, ends = _read(Path(options.train).expanduser(), model.workers)
    counts = _vocabulary(options, sentences, ends)
    if options.debug:
        print(f"Vocab size: {len(counts)}\nWords in train file: {sum(counts.values())}", file=sys.stderr)
    if options.save_vocab:
        word2vec_format.write_counts(options.save_vocab, list(counts), counts.values())
    if options.output:
        _train(model, counts, sentences, [_EpochReport()] if options.debug > 1 else [])
        words, vectors = model.wv.index_to_key, model.wv.vectors
        if options.classes:
            word2vec_format.write_counts(options.output, words, cluster(vectors, options.classes).tolist())
        else:
            word2vec_format.write(options.output, words, vectors, binary=bool(options.binary), c_style=True)
    return 0


def _model(options: argparse.Namespace) -> Word2Vec:
    alpha = (0.05 if options.cbow else 0.025) if options.alpha is None else options.alpha
    return Word2Vec(
        vector_size=options.size,
        alpha=alpha,
        min_alpha=alpha * 1e-4,
        window=options.window,
        sample=options.sample if options.sample < 1 else 0,  # here it is always a share
        sg=int(not options.cbow),
        hs=int(bool(options.hs)),
        negative=options.negative,
        epochs=options.iter,
        min_count=0,
        sorted_vocab=0,
        seed=options.seed,
        workers=min(options.threads, thread_count()),
        deterministic=bool(options.deterministic),
    )


def _read(path: Path, workers: int | None) -> tuple[Sessions, int]:
    """The sentences, and how many ends they have: each newline and each </s> in the text is one."""
    lines = tokenise_files([path], workers=workers, keep_empty=True)
    ends = len(lines)
    if ends and path.is_file() and path.suffix.lower() not in COMPRESSED_SUFFIXES:
        with path.open("rb") as stream:
            stream.seek(-1, os.SEEK_END)
            ends -= stream.read() != b"\n"
    if (mark := lines.keys.find([SENTENCE_END])[0]) < 0:
        return lines, ends
    marks = np.flatnonzero(lines.tokens == mark)
    cuts = np.union1d(lines.offsets, marks)
    words = Sessions(lines.keys, np.delete(lines.tokens, marks), cuts - marks.searchsorted(cuts))
    return words, ends + len(marks)


def _vocabulary(options: argparse.Namespace, sentences: Sessions, ends: int) -> dict[Any, int]:
    """</s>, and then the words by falling count; of equal counts, the one seen first comes first."""
    counts: dict[Any, int]
    if options.read_vocab:
        counts = word2vec_format.read_counts(options.read_vocab)
        ends = counts.get(SENTENCE_END, 0)
    else:
        tokens = np.flatnonzero(sentences.counts >= options.min_count)
        counts = dict(zip(sentences.keys.tolist(tokens), sentences.counts[tokens].tolist(), strict=True))
    counts.pop(SENTENCE_END, None)
    kept = sorted(
        (item for item in counts.items() if item[1] >= options.min_count), key=lambda item: -item[1]
    )
    if not kept:
        source = options.read_vocab or options.train
        raise InputError(f"no word of {source} occurs {max(options.min_count, 1)} times: see -min-count")
    if (sentences.keys.find([word for word, _ in kept]) < 0).all():
        raise InputError(f"no word of {options.read_vocab} occurs in {options.train}")
    return {SENTENCE_END: ends, **dict(kept)}


def _train(model: Word2Vec, counts: dict[Any, int], sentences: Sessions, callbacks: list[Any]) -> None:
    model.build_vocab_from_freq(counts)
    model.wv.vectors /= 2  # word2vec.c starts from half of gensim's range
    model.wv.set_vecattr(SENTENCE_END, "count", 0)  # and never draws </s> as a negative
    model.make_cum_table()
    model.train(sentences, total_words=len(sentences.tokens), epochs=model.epochs, callbacks=callbacks)


def cluster(vectors: np.ndarray, classes: int) -> np.ndarray:
    """Each row's class by spherical k-means, which starts by dealing the rows out in turn."""
    classes = min(classes, len(vectors))
    labels, step = np.arange(len(vectors)) % classes, max(1, _SCORES_AT_ONCE // classes)
    for _ in range(_CLUSTER_ROUNDS):
        order = np.argsort(labels, kind="stable")
        used, starts = np.unique(labels[order], return_index=True)
        centres = np.add.reduceat(vectors[order], starts)
        centres /= np.maximum(search.row_norms(centres), np.finfo(np.float32).tiny)[:, None]
        nearest = [(vectors[at : at + step] @ centres.T).argmax(1) for at in range(0, len(vectors), step)]
        labels = used[np.concatenate(nearest)]
    return labels
