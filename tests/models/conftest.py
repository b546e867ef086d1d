import numpy as np
import pytest


@pytest.fixture(scope="session")
def topics():
    """5,000 sentences of 12 words, several lanes' worth. Sentence i has words of topic i % 20, like "7-3"."""
    ranks = np.random.default_rng(0).zipf(1.3, (5000, 12)) % 25
    return [[f"{i % 20}-{rank}" for rank in sentence] for i, sentence in enumerate(ranks.tolist())]


@pytest.fixture(scope="session")
def write_lines(tmp_path_factory):
    def write(sentences):
        path = tmp_path_factory.mktemp("corpus") / "corpus.txt"
        path.write_text("".join(" ".join(words) + "\n" for words in sentences), "utf-8")
        return path

    return write


@pytest.fixture(scope="session")
def purity():
    """The share of keys whose nearest neighbour has the same topic."""

    def measure(store, topic=lambda key: key.split("-")[0]):
        keys = [key for key in store.index_to_key[:500] if key != "\0"]
        return np.mean([topic(store.most_similar([key], topn=1)[0][0]) == topic(key) for key in keys])

    return measure
