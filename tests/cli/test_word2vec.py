import gzip
import re

import numpy as np
import pytest

from i2v import InputError
from i2v.cli import word2vec
from i2v.models import KeyedVectors


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command in a folder whose file `text` has three topics, with words like "2-7"."""
    monkeypatch.chdir(tmp_path)
    ranks = np.random.default_rng(0).integers(10, size=(6000, 10))
    (tmp_path / "text").write_text(
        "".join(" ".join(f"{i % 3}-{n}" for n in row) + "\n" for i, row in enumerate(ranks))
    )
    return lambda arguments: word2vec.main(arguments.split())


@pytest.mark.parametrize("flags", ["", "-cbow 0", "-hs 1 -negative 0", "-cbow 0 -hs 1 -sample 0 -iter 1"])
def test_text_output_has_the_layout_of_word2vec_c(flags, run, tmp_path, capsys):
    assert run(f"-train text -output out -size 8 {flags}") == 0
    header, *rows = (tmp_path / "out").read_text().splitlines()
    assert header == "31 8" and rows[0].startswith("</s> ")
    assert all(re.fullmatch(r"\S+ (-?\d+\.\d{6} ){8}", row) for row in rows)
    vectors = KeyedVectors.load_word2vec_format("out")
    assert 0 < np.abs(vectors["</s>"]).max() <= 0.5 / 8
    assert all(word.startswith("1-") for word, _ in vectors.most_similar("1-1", topn=9))
    captured = capsys.readouterr()
    assert not captured.out and "Words in train file: 66000" in captured.err and "Epoch 1 of" in captured.err


def test_binary_output_is_the_same_for_any_threads_and_with_a_saved_vocabulary(run, tmp_path, capsys):
    flags = "-size 8 -deterministic 1 -debug 0"
    (tmp_path / "text.gz").write_bytes(gzip.compress((tmp_path / "text").read_bytes()))
    run(f"-train text -output a -binary 1 -threads 1 -save-vocab words {flags}")
    run(f"-train text.gz -output b -binary 1 -read-vocab words {flags}")
    run(f"-train text -output c {flags}")
    assert (data := (tmp_path / "a").read_bytes()) == (tmp_path / "b").read_bytes()
    assert len(data) == len("31 8\n") + 31 * (len("0-0 ") + 32 + 1) + 1 and data.endswith(b"\n")
    binary, text = KeyedVectors.load_word2vec_format("a", binary=True), KeyedVectors.load_word2vec_format("c")
    np.testing.assert_allclose(binary.vectors, text.vectors, atol=1e-6)
    assert capsys.readouterr() == ("", "")


def test_the_vocabulary_counts_sentence_ends(run, tmp_path):
    (tmp_path / "small").write_bytes(b"b a\tc c\r\n\nrare c </s> a b")
    run("-train small -save-vocab words -min-count 2")
    assert (tmp_path / "words").read_text() == "</s> 3\nc 3\nb 2\na 2\n"
    sentences, _ = word2vec._read(tmp_path / "small", 1)
    assert list(sentences) == [["b", "a", "c", "c"], ["rare", "c"], ["a", "b"]]
    run("-train small -read-vocab words -save-vocab words -min-count 3")
    assert (tmp_path / "words").read_text() == "</s> 3\nc 3\n"


def test_classes_are_those_of_naive_k_means(run, tmp_path):
    run("-train text -output vectors -binary 1 -size 8 -threads 1")
    run("-train text -output classes -classes 6 -size 8 -threads 1")
    vectors, labels = KeyedVectors.load_word2vec_format("vectors", binary=True), np.arange(31) % 6
    for _ in range(10):
        sums = {label: vectors.vectors[labels == label].sum(0) for label in sorted(set(labels))}
        labels = np.array(
            [max(sums, key=lambda c: v @ sums[c] / np.linalg.norm(sums[c])) for v in vectors.vectors]
        )
    expected = [f"{word} {label}" for word, label in zip(vectors.index_to_key, labels, strict=True)]
    assert (tmp_path / "classes").read_text().splitlines() == expected
    assert word2vec.cluster(np.eye(3, dtype=np.float32), 10**9).tolist() == [0, 1, 2]


def test_defaults_and_help(run, capsys):
    for flags, alpha in ([], 0.05), (["-cbow", "0"], 0.025), (["-alpha", "0.1"], 0.1):
        model = word2vec._model(word2vec._parser().parse_args(flags))
        assert (model.alpha, model.min_alpha) == pytest.approx((alpha, alpha / 10_000))
        assert (model.vector_size, model.window, model.sample, model.negative, model.epochs) == (
            100,
            5,
            1e-3,
            5,
            5,
        )
    assert run("") == 0 and "-min-count" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ("-train text", InputError, "-output"),
        ("-train text -output out -size", InputError, "-size"),
        ("-train text -output out -size many", InputError, "many"),
        ("-train text -output out -window 0", InputError, "-window"),
        ("-train text -output out -alpha nan", InputError, "-alpha"),
        ("-train text -output out -negative 0", InputError, "nothing would be trained"),
        ("-train text -output out -colour 1", InputError, "-colour"),
        ("-train text -output out -min-count 99999", InputError, "-min-count"),
        ("-train text -output ./text", InputError, "overwritten"),
        ("-train text -output out -save-vocab out", InputError, "overwritten"),
        ("-train text -output out -read-vocab text", InputError, "a key and a count"),
        ("-train absent -output out", FileNotFoundError, "absent"),
        ("-train text -output absent/out", OSError, "Cannot write"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(arguments, error, message, run, tmp_path):
    with pytest.raises(error, match=message):
        run(arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["text"]
