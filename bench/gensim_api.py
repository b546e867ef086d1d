"""Word2Vec and Doc2Vec side by side with gensim's: speed, and quality at equal settings.

A training row times `train`, which includes reading the corpus. gensim gets whichever of a list and
`corpus_file` is faster in a short trial, and i2v gets the same. One scorer rates both libraries' vectors.

Data: the IMDB reviews of Maas et al. (ACL 2011); and from gensim's wheel the analogies of Mikolov et al.
(2013), WordSim-353 (Finkelstein et al. 2001) and SimLex-999 (Hill et al. 2015). Sessions are synthetic.
"""

import argparse
import gzip
import importlib
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from gensim.test.utils import common_texts, datapath
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from i2v.models import KeyedVectors
from i2v.models.doc2vec import TaggedDocument

TRAINING: dict[str, tuple[str, dict[str, int]]] = {
    "skip-gram": ("Word2Vec", {"sg": 1}),
    "cbow": ("Word2Vec", {}),
    "dbow": ("Doc2Vec", {"dm": 0}),
    "dm": ("Doc2Vec", {}),
    "skip-gram-hs": ("Word2Vec", {"sg": 1, "hs": 1, "negative": 0}),
    "cbow-hs": ("Word2Vec", {"hs": 1, "negative": 0}),
    "concat": ("Doc2Vec", {"dm_concat": 1}),
}
OTHER_ROWS = ("sessions", "vocabulary", "inference", "small")
TRIAL_LINES = 3000


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


class Text:
    """The same reviews in each form that the libraries take."""

    def __init__(self, shared: Path, lines: int | None, path: Path) -> None:
        with gzip.open(shared / "data/imdb/reviews.txt.gz") as reviews, path.open("wb") as copy:
            copy.writelines(islice(reviews, lines))
        with gzip.open(shared / "data/imdb/labels.txt.gz", "rt") as labels:
            self.split, self.label = np.array([line.split() for line in islice(labels, lines)]).T
        self.path = str(path)

    @cached_property
    def sentences(self) -> list[list[str]]:
        return read_lists(self.path)

    def corpus(self, kind: str, mode: str) -> dict[str, Any]:
        if mode == "file":
            return {"corpus_file": self.path}
        if kind == "Word2Vec":
            return {"corpus_iterable": self.sentences}
        return {"corpus_iterable": [TaggedDocument(words, [i]) for i, words in enumerate(self.sentences)]}


def read_lists(path: str) -> list[list[str]]:
    with open(path, encoding="utf-8") as lines:
        return [list(map(sys.intern, line.split())) for line in lines]


def effective_words(model: Any) -> int:
    """Words that survived min_count and subsampling. gensim's count of tags is taken off."""
    message = next(event["msg"] for event in reversed(model.lifecycle_events) if event["event"] == "train")
    words = int(re.findall(r"(\d+) effective words", message)[0])
    counts_tags = hasattr(model, "dv") and type(model).__module__.startswith("gensim")
    return words - counts_tags * model.corpus_count * model.epochs


def quality(model: Any, text: Text) -> dict[str, float]:
    if hasattr(model, "dv"):
        train, test = ((text.split == split) & (text.label != "unsup") for split in ("train", "test"))
        classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        classifier.fit(model.dv.vectors[train], text.label[train])
        return {"sentiment": classifier.score(model.dv.vectors[test], text.label[test])}
    vectors = KeyedVectors(model.vector_size)
    vectors.add_vectors(model.wv.index_to_key, model.wv.vectors)
    return {
        "analogies": vectors.evaluate_word_analogies(datapath("questions-words.txt"))[0],
        "WordSim-353": vectors.evaluate_word_pairs(datapath("wordsim353.tsv"))[1][0],
        "SimLex-999": vectors.evaluate_word_pairs(datapath("simlex999.txt"))[1][0],
    }


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.libraries = ["i2v"] if options.only_i2v else ["gensim", "i2v"]
        self.text = Text(options.shared, options.lines, scratch / "reviews.txt")
        self.trial = Text(options.shared, min(TRIAL_LINES, len(self.text.label)), scratch / "trial.txt")

    def new_model(self, library: str, kind: str, *corpus: Any, **settings: Any) -> Any:
        settings = {"workers": self.options.workers, **settings}
        if self.options.epochs:
            settings.setdefault("epochs", self.options.epochs)
        if library == "i2v":
            settings.update(deterministic=self.options.deterministic, kernel=self.options.kernel)
        return getattr(importlib.import_module(f"{library}.models"), kind)(*corpus, **settings)

    def train(self, library: str, row: str, text: Text, mode: str, **settings: Any) -> tuple[float, Any]:
        kind, own = TRAINING[row]
        model, corpus = self.new_model(library, kind, **own, **settings), text.corpus(kind, mode)
        model.build_vocab(**corpus)
        train = partial(model.train, **corpus, total_words=model.corpus_total_words, epochs=model.epochs)
        return timed(train)[0], model

    def faster_input(self, row: str, size: int) -> str:
        def rate(mode: str) -> float:
            seconds, model = self.train("gensim", row, self.trial, mode, vector_size=size, epochs=2)
            return effective_words(model) / seconds

        return self.options.input or ("file" if self.options.only_i2v else max(("file", "list"), key=rate))

    def training_row(self, row: str, size: int) -> None:
        mode = self.faster_input(row, size)
        runs: dict[str, list[dict[str, float]]] = {library: [] for library in self.libraries}
        for seed in self.options.seeds:
            for library in self.libraries:
                seconds, model = self.train(library, row, self.text, mode, vector_size=size, seed=seed)
                run = {"seconds": seconds, "words/s": effective_words(model) / seconds}
                runs[library].append(run | ({} if self.options.no_quality else quality(model, self.text)))
        report(f"{row}, {size} dimensions, {model.epochs} epochs, from a {mode}", runs)

    def sessions(self) -> None:
        path, maker = self.scratch / "sessions.txt", self.options.shared / "tools/make_sessions.py"
        command = [sys.executable, maker, path, "--sessions", str(self.options.sessions)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        lists, runs = read_lists(str(path)), {}
        for library in self.libraries:
            seconds, model = timed(partial(self.new_model, library, "Word2Vec", lists, sg=1))
            runs[library] = [{"seconds": seconds, "words/s": effective_words(model) / seconds}]
        report(f"Word2Vec(list_of_lists, sg=1) as a whole, {len(lists):,} sessions", runs)

    def compare(self, title: str, repeats: int, work: Callable[[str], Any]) -> None:
        """Median seconds. The libraries take turns, so that a busy moment hits both."""
        turns = [[timed(partial(work, library))[0] for library in self.libraries] for _ in range(repeats)]
        medians = zip(self.libraries, np.median(turns, 0), strict=True)
        report(title, {library: [{"seconds": seconds}] for library, seconds in medians})

    def vocabulary(self) -> None:
        def build(library: str) -> None:
            self.new_model(library, "Word2Vec").build_vocab(corpus_file=self.text.path)

        self.compare("vocabulary from a file", 3, build)

    def inference(self) -> None:
        for row in "dbow", "dm":
            self.inference_rows(row)

    def inference_rows(self, row: str) -> None:
        """The cost of inference does not depend on how long the model was trained, so one epoch will do."""
        models = {
            library: self.train(library, row, self.text, "file", epochs=1)[1] for library in self.libraries
        }
        documents, epochs = self.trial.sentences[:1000], self.options.epochs or 10

        def many(library: str) -> Any:
            if library == "i2v":
                return models[library].infer_vectors(documents, epochs=epochs)
            return [models[library].infer_vector(words, epochs=epochs) for words in documents]

        def one(words: list[str], library: str) -> Any:
            return models[library].infer_vector(words, epochs=epochs)

        self.compare(f"{row}: infer_vectors against gensim's loop, {len(documents):,} reviews", 3, many)
        for words in documents[0][:5], documents[0]:
            self.compare(f"{row}: one infer_vector, {len(words)} words", 101, partial(one, words))

    def small(self) -> None:
        def nine(library: str) -> None:
            self.new_model(library, "Word2Vec", common_texts, min_count=1)

        def start(library: str) -> None:
            subprocess.run(
                [sys.executable, "-c", f"from {library}.models import Doc2Vec, Word2Vec"], check=True
            )

        self.compare("a corpus of nine sentences", 21, nine)
        self.compare("start Python and import", 3, start)


def report(title: str, runs: dict[str, list[dict[str, float]]]) -> None:
    """Each library's means over its runs, then i2v's speed as a ratio and its quality as a difference."""
    print(title)
    for name in runs["i2v"][0]:
        means = {library: statistics.mean(run[name] for run in each) for library, each in runs.items()}
        layout = {"seconds": "12.5f", "words/s": "12,.0f"}.get(name, "12.4f")
        line = f"  {name:<12}" + "".join(f"  {library} {mean:{layout}}" for library, mean in means.items())
        if len(means) == 2:
            theirs, ours = means.values()
            ratio = theirs / ours if name == "seconds" else ours / theirs if name == "words/s" else None
            line += f"  {ours - theirs:+8.4f}" if ratio is None else f"  {ratio:7.1f}x"
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    rows = [*TRAINING, *OTHER_ROWS]
    parser.add_argument("--shared", type=Path, default=Path("../shared"), help="holds data/imdb and tools")
    parser.add_argument("--rows", nargs="+", choices=rows, default=rows)
    parser.add_argument(
        "--vector-sizes", nargs="+", type=int, default=[100, 300], help="of the training rows"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3], help="of the training rows")
    parser.add_argument("--epochs", type=int, help="by default the models' own: 5, and 10 for Doc2Vec")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--only-i2v", action="store_true")
    parser.add_argument("--no-quality", action="store_true")
    parser.add_argument("--input", choices=("file", "list"), help="skip the trial of gensim's input modes")
    parser.add_argument("--deterministic", action="store_true", help="for i2v")
    parser.add_argument("--kernel", choices=("tile", "classic"), default="tile", help="for i2v")
    parser.add_argument("--lines", type=int, help="use only the first reviews, to try the script")
    parser.add_argument("--sessions", type=int, default=1_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        for row in options.rows:
            if row in TRAINING:
                for size in options.vector_sizes:
                    bench.training_row(row, size)
            else:
                getattr(bench, row)()


if __name__ == "__main__":
    main()
