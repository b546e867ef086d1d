"""The Bayesian models: quality, the use of their uncertainty, speed beside gensim, and memory.

Training times include reading the corpus. gensim reads it as `corpus_file`, its faster mode.

Data: Diginetica (see workloads.py); the IMDB reviews of Maas et al. (ACL 2011); the Microsoft Research
Paraphrase Corpus (Dolan and Brockett 2005); and from gensim's wheel WordSim-353 (Finkelstein et al. 2001) and
SimLex-999 (Hill et al. 2015). The sessions of `scale` are synthetic.
"""

import argparse
import gzip
import re
import resource
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import spearmanr
from workloads import Workloads, similar_recall

import i2v
from i2v.machine import thread_count

ROWS = ("sessions", "uncertainty", "words", "sentiment", "paraphrase", "inference", "scale")
ITEM_SIZE, PARAGRAPH_SIZE = 40, 100
WORD_MIN_COUNT = 5  # gensim's default
FOR_TEXT = {"ns_exponent": 0.75, "negative": 5, "epochs": 15}  # the first two are gensim's defaults
DBOW = {"dm": 0, "vector_size": PARAGRAPH_SIZE}
Rating = Callable[[list, np.ndarray], str]


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def accuracy(features: np.ndarray, labels: np.ndarray, train: np.ndarray) -> float:
    """Of a logistic regression whose penalty is cross-validated on the training part."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV
    from sklearn.preprocessing import StandardScaler

    scaled = StandardScaler().fit(features[train]).transform(features)
    search = GridSearchCV(LogisticRegression(max_iter=1000), {"C": [0.001, 0.01, 0.1, 1]}, cv=3)
    return search.fit(scaled[train], labels[train]).score(scaled[~train], labels[~train])


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.data = options, options.shared / "data"
        self.workloads = Workloads(options.shared, options.folder)

    def lines(self, name: str) -> list[str]:
        return gzip.decompress((self.data / name).read_bytes()).decode("utf-8-sig").rstrip("\n").split("\n")

    def plot(self, name: str, x: np.ndarray, y: np.ndarray, labels: tuple[str, str], scale: str) -> None:
        title = f"IMDB: Spearman {spearmanr(x, y)[0]:.3f}"
        print(f"{labels[1]} against {labels[0]}. {title}")
        if self.options.plots:
            from matplotlib.figure import Figure

            figure = Figure(figsize=(4.4, 3.2), layout="constrained")
            axes = figure.subplots()
            axes.plot(x, y, ".", markersize=2, alpha=0.2, markeredgewidth=0)
            axes.set(xscale="log", yscale=scale, xlabel=labels[0], ylabel=labels[1], title=title)
            figure.savefig(self.options.plots / f"bayes-{name}.png", dpi=90)

    def skip_grams(
        self, path: Path, rate: Rating, theirs: list[dict], ours: list[dict], **shared: Any
    ) -> Any:
        """Trains with each of the settings in turn, and returns our last model."""
        from gensim.models import Word2Vec

        model, shared = None, {"vector_size": ITEM_SIZE, "workers": thread_count(), **shared}
        for given in theirs * (self.options.only != "i2v"):
            seconds, peer = timed(partial(Word2Vec, corpus_file=str(path), sg=1, **shared, **given))
            print(f"gensim {given}: {seconds:.1f} s, {rate(peer.wv.index_to_key, peer.wv.vectors)}")
        for given in ours * (self.options.only != "gensim"):
            seconds, model = timed(partial(i2v.BayesianSkipGram(**shared, **given).fit, path))
            print(f"BayesianSkipGram {given}: {seconds:.1f} s, {rate(model.keys, model.vectors)}")
        return model

    def sessions(self) -> None:
        steps = self.workloads.steps("diginetica")

        def rate(keys: list, vectors: np.ndarray) -> str:
            return f"recall@20 {similar_recall(keys, vectors, steps):.3f}"

        self.skip_grams(self.workloads.path("diginetica"), rate, [{}], [{}], min_count=1)

    def uncertainty(self) -> None:
        """A query is a test case whose item the model knows."""
        model = i2v.BayesianSkipGram(vector_size=ITEM_SIZE).fit(self.workloads.path("diginetica"))
        row = {key: index for index, key in enumerate(model.keys) if key in model}
        steps = [step for step in self.workloads.steps("diginetica") if step[0] in row]
        table = model.similar_table(20, exact=True, items=sorted({query for query, _ in steps})).to_pydict()
        found = set(zip(table["item"], table["neighbour"], strict=True))
        hits, queries = np.array([step in found for step in steps]), np.array([row[a] for a, _ in steps])
        tenths = (9 - queries * 10 // len(model)) + 1  # rows are in order of falling count

        def halves(doubt: np.ndarray, among: np.ndarray) -> str:
            surer, other = (h.mean() for h in np.array_split(hits[among][np.argsort(doubt[among])], 2))
            return f"{surer:.3f} against {other:.3f}, {surer / other:.2f}x ({among.sum():,} queries)"

        measures = {
            "uncertainty": model.uncertainty,
            "mean variance": model.variances.mean(axis=1),
            "count alone": np.arange(len(model)),
        }
        for name, measure in measures.items():
            print(f"surer half by {name}: recall@20 {halves(measure[queries], tenths > 0)}")
        for tenth in range(1, 11):
            print(f"  tenth {tenth} of items by count: {halves(model.uncertainty[queries], tenths == tenth)}")

    def reviews(self) -> Path:
        path = self.options.folder / "imdb.txt"
        if not path.exists():
            path.write_bytes(gzip.decompress((self.data / "imdb/reviews.txt.gz").read_bytes()))
        return path

    def words(self) -> None:
        from gensim.test.utils import datapath

        def rate(keys: list, vectors: np.ndarray) -> str:
            scorer = i2v.models.KeyedVectors(ITEM_SIZE)
            scorer.add_vectors(keys, vectors)
            sets = {"WordSim-353": "wordsim353.tsv", "SimLex-999": "simlex999.txt"}
            return ", ".join(
                f"{n} {scorer.evaluate_word_pairs(datapath(f))[1][0]:.3f}" for n, f in sets.items()
            )

        if model := self.skip_grams(self.reviews(), rate, [{}], [FOR_TEXT, {}], min_count=WORD_MIN_COUNT):
            counts, variances = model.items["count"].to_numpy(), model.variances.mean(axis=1)
            self.plot("variance", counts, variances, ("count of a word", "mean variance"), "log")

    def labelled_reviews(self) -> tuple[list[list[str]], np.ndarray, np.ndarray]:
        split, label = np.array([line.split() for line in self.lines("imdb/labels.txt.gz")]).T
        return list(i2v.read_sessions(self.reviews())), split, label

    def features(self, corpus: list, texts: list, min_count: int) -> tuple[dict[str, np.ndarray], Any]:
        """Both models are fitted to the corpus, and infer every text in the same way."""
        model = i2v.BayesianParagraphVectors(PARAGRAPH_SIZE, min_count=min_count, epochs=self.options.epochs)
        posterior = model.fit(corpus).infer(texts)
        tagged = [i2v.models.doc2vec.TaggedDocument(words, [tag]) for tag, words in enumerate(corpus)]
        dbow = i2v.models.Doc2Vec(tagged, **DBOW, min_count=min_count, epochs=len(model.history))
        return {
            "means": posterior.mean,
            "means and variances": np.hstack([posterior.mean, posterior.variance]),
            f"PV-DBOW, {dbow.epochs} epochs": dbow.infer_vectors(texts),
        }, posterior

    def sentiment(self) -> None:
        reviews, split, label = self.labelled_reviews()
        labelled = np.flatnonzero(label != "unsup")
        texts = [reviews[index] for index in labelled]
        fitted = np.flatnonzero((split == "train") | (not self.options.unseen))
        corpus = [reviews[index] for index in fitted]
        features, posterior = self.features(corpus, texts, WORD_MIN_COUNT)
        lengths = np.array([len(words) for words in texts])
        self.plot("entropy", lengths, posterior.entropy, ("words in a review", "entropy, nats"), "linear")
        for name, values in features.items():
            print(f"{name}: {accuracy(values, label[labelled], split[labelled] == 'train'):.4f}")

    def paraphrase(self) -> None:
        """A pair's features are the absolute differences and the products of its sentences'."""
        train, test = (
            [line.split("\t") for line in self.lines(f"mrpc/{p}.tsv.gz")] for p in ("train", "test")
        )
        texts = [re.findall(r"\w+", sentence.lower()) for row in train + test for sentence in row[3:5]]
        labels = np.array([row[0] for row in train + test])
        print(f"always a paraphrase: {np.mean(labels[len(train) :] == '1'):.4f}")
        for name, values in self.features(texts[: 2 * len(train)], texts, 1)[0].items():
            pairs = np.hstack([abs(values[::2] - values[1::2]), values[::2] * values[1::2]])
            print(f"{name}: {accuracy(pairs, labels, np.arange(len(labels)) < len(train)):.4f}")

    def inference(self) -> None:
        """The cost does not depend on how long a model was trained, so one epoch will do."""
        from gensim.models import Doc2Vec

        reviews, split, _ = self.labelled_reviews()
        test = [reviews[index] for index in np.flatnonzero(split == "test")]
        model = i2v.BayesianParagraphVectors(vector_size=PARAGRAPH_SIZE, min_count=WORD_MIN_COUNT, epochs=1)
        model.fit(self.reviews())
        print(f"infer, {thread_count()} threads: {timed(partial(model.infer, test))[0]:.1f} s")
        if self.options.only != "i2v":
            peer = Doc2Vec(corpus_file=str(self.reviews()), **DBOW, epochs=1, workers=thread_count())
            seconds, _ = timed(lambda: [peer.infer_vector(words, epochs=5) for words in test])
            print(f"gensim's infer_vector, PV-DBOW, 5 epochs: {seconds:.1f} s for {len(test):,} reviews")

    def scale(self) -> None:
        """Run it alone: the peak is the whole process's."""
        whole = i2v.read_sessions(self.workloads.path("large"))
        for share in 1, 2, 4, 8:
            offsets = whole.offsets[: len(whole) // share + 1]
            part = i2v.Sessions(whole.keys, whole.tokens[: offsets[-1]], offsets)
            seconds, model = timed(partial(i2v.BayesianSkipGram(vector_size=ITEM_SIZE, epochs=1).fit, part))
            pairs, sweep = (model.history[0][name] for name in ("pairs", "seconds"))
            print(
                f"{offsets[-1]:,} events, {len(model):,} items, {pairs:,} pairs: fit {seconds:.1f} s, "
                f"sweep {sweep:.2f} s, {sweep / pairs * 1e9:.1f} ns a pair"
            )
            del model
        print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="+", choices=ROWS)
    parser.add_argument("--shared", type=Path, required=True, help="the folder with data/ and tools/")
    parser.add_argument("--folder", type=Path, default=Path("build/bench"), help="keeps generated workloads")
    parser.add_argument("--only", choices=["i2v", "gensim"], help="run one library")
    parser.add_argument("--epochs", type=int, help="of both kinds of paragraph vectors")
    parser.add_argument("--unseen", action="store_true", help="fit no word table to the test reviews' text")
    parser.add_argument("--plots", type=Path, help="a folder for the plots, which need matplotlib")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for chosen in arguments.rows:
        print(f"== {chosen}", flush=True)
        getattr(Bench(arguments), chosen)()
