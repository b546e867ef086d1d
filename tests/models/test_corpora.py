import gzip
from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pytest

import i2v
from i2v.models import Doc2Vec, Word2Vec, corpora
from i2v.models.callbacks import CallbackAny2Vec
from i2v.models.doc2vec import TaggedDocument, TaggedLineDocument
from i2v.models.encoding import encode_sentences, words_at
from i2v.models.word2vec import LineSentence, PathLineSentences, Text8Corpus

SMALL = {"min_count": 1, "vector_size": 8, "sample": 0, "workers": 1}
SENTENCES = [["a", "b", "c"], ["b", "c", "d", "a"]] * 20


def decoded(encoded):
    words, sessions = words_at(encoded.words, encoded.sessions.tokens), encoded.sessions
    return [words[start:end] for start, end in zip(sessions.offsets, sessions.offsets[1:], strict=False)]


class Passes:
    """Gives the next of its corpora on each pass."""

    def __init__(self, *corpora):
        self.corpora = iter(corpora)

    def __iter__(self):
        return iter(next(self.corpora))


@pytest.mark.parametrize("odd", [("a", 1), 2.5, b"raw", frozenset("x"), "\ud800"])
@pytest.mark.parametrize("before", [0, 3, 30_000])
def test_any_hashable_is_a_word_even_midway_through_a_generator(odd, before):
    sentences = [[i % 7, "x", f"w{i % 5}"] for i in range(before)] + [["new", odd, 1], [], ["x", odd]] * 3
    assert decoded(encode_sentences(iter(sentences))) == sentences
    model = Word2Vec(sentences[-12:], **SMALL)
    assert model.wv.get_vecattr(odd, "count") == 6
    assert model.train([["x", "u1", "u2", *range(100, 130)]], total_examples=1, epochs=1) == (1, 33)


def test_a_list_that_the_corpus_refills_is_read_as_it_was():
    def refilled():
        sentence = []
        for word in "a", ("b",), "c":
            sentence[:] = [word, "z"]
            yield sentence

    assert decoded(encode_sentences(refilled())) == [["a", "z"], [("b",), "z"], ["c", "z"]]


def test_files_read_natively_equal_the_python_readers(tmp_path):
    text = "\ufeffa b\u00a0c\u3000d\n\n \r\ne\x1cf g h i j k l\rm\u2028n\n\tlast"
    (tmp_path / "1.txt").write_bytes(text.encode())
    (tmp_path / "2.txt.gz").write_bytes(gzip.compress(text.encode()))
    path = tmp_path / "1.txt"
    readers = [LineSentence(path), LineSentence(path, 2), LineSentence(path, 3, 4), Text8Corpus(path, 4)]
    for reader in [*readers, PathLineSentences(tmp_path, 3), Text8Corpus(path, 99)]:
        assert decoded(corpora.Corpus(reader, None, False).read(2)) == list(reader)
    documents = corpora.Corpus(TaggedLineDocument(path), None, True).read(2)
    assert list(zip(decoded(documents), decoded(documents.tags), strict=True)) == list(
        TaggedLineDocument(path)
    )


def test_a_subclass_of_a_reader_is_iterated(write_lines):
    class Upper(LineSentence):
        def __iter__(self):
            return ([word.upper() for word in words] for words in super().__iter__())

    assert set(Word2Vec(Upper(write_lines(SENTENCES)), **SMALL).wv.key_to_index) == set("ABCD")


def test_every_container_gives_the_same_model(write_lines):
    pandas = pytest.importorskip("pandas")
    expected = Word2Vec(SENTENCES, **SMALL).wv.vectors
    path = write_lines(SENTENCES)
    forms = [list(map(np.array, SENTENCES)), tuple(map(tuple, SENTENCES)), pandas.Series(SENTENCES)]
    for corpus in [*forms, Passes(*[SENTENCES] * 6), LineSentence(path), i2v.read_sessions(path)]:
        np.testing.assert_array_equal(Word2Vec(corpus, **SMALL).wv.vectors, expected)
    assert Word2Vec(np.array([[1, 2, 3], [3, 2, 7]]), **SMALL).wv.index_to_key == [3, 2, 7, 1]


def test_plain_data_is_encoded_once(monkeypatch):
    calls = []
    for name in "encode_sentences", "encode_documents":
        encode = getattr(corpora, name)
        monkeypatch.setattr(corpora, name, lambda source, encode=encode: calls.append(1) or encode(source))
    Review = namedtuple("Review", "words tags stars")
    Word2Vec(SENTENCES, **SMALL)
    Doc2Vec([Review(words, [i], 5) for i, words in enumerate(SENTENCES)], **SMALL)
    assert len(calls) == 2
    Doc2Vec([SimpleNamespace(words=words, tags=[i]) for i, words in enumerate(SENTENCES)], **SMALL)
    assert len(calls) == 2 + 11


def test_a_corpus_that_changes_is_read_for_each_epoch():
    model = Word2Vec(Passes(SENTENCES, SENTENCES[:2], SENTENCES[:4], [["a", "unseen"]]), epochs=3, **SMALL)
    assert [epoch["events"] for epoch in model.history] == [7, 14, 1]


@pytest.mark.parametrize("in_file", [False, True])
def test_a_callback_may_change_a_list_or_a_file(in_file, write_lines):
    sentences, path = [["a", "b"]], write_lines([["a", "b"]])

    class Lengthen(CallbackAny2Vec):
        def on_epoch_begin(self, model):
            sentences[0].append("a")
            path.write_text(" ".join(sentences[0]))

    model = Word2Vec(*([None, path] if in_file else [sentences]), epochs=3, callbacks=[Lengthen()], **SMALL)
    assert [epoch["events"] for epoch in model.history] == [3, 4, 5]


def test_an_iterator_is_never_silently_empty():
    with pytest.warns(UserWarning, match="used up") as caught:
        model = Word2Vec(iter(SENTENCES), **SMALL)
    assert caught[0].filename == __file__
    np.testing.assert_array_equal(model.wv.vectors, Word2Vec(SENTENCES, **SMALL).wv.vectors)
    model.build_vocab(used_up := iter(SENTENCES))
    with pytest.raises(i2v.InputError, match="used up"):
        model.train(used_up, total_examples=model.corpus_count, epochs=1)
    assert model.train((words for words in SENTENCES), total_examples=40, epochs=1) == (140, 140)
    with pytest.raises(TypeError, match="generator"):
        model.train((words for words in SENTENCES), total_examples=40, epochs=2)


def test_an_iterator_that_rewinds_is_read_again():
    class Rewinding:
        def __init__(self, items):
            self.items, self.place, self.passes = items, 0, 0

        def __iter__(self):
            return self

        def __next__(self):
            self.place = (self.place + 1) % (len(self.items) + 1)
            if not self.place:
                self.passes += 1
                raise StopIteration
            return self.items[self.place - 1]

    corpus = Rewinding(list(map(Rewinding, SENTENCES)))
    assert Word2Vec(corpus, **SMALL).history[-1]["events"] == 140
    assert corpus.passes == 6


@pytest.mark.parametrize("error", [OSError, TypeError, KeyboardInterrupt])
def test_an_error_in_the_corpus_reaches_the_caller(error):
    def failing():
        yield ["a", "b"]
        raise error("from the corpus")

    with pytest.raises(error, match=r"^from the corpus$"):
        Word2Vec(Passes(SENTENCES, SENTENCES, failing()), **SMALL)


def test_strings_in_place_of_lists():
    with pytest.warns(UserWarning, match="each of its letters"):
        assert set(Word2Vec(["hello world"], **SMALL).wv.key_to_index) == set("hello world")
    model = Doc2Vec([TaggedDocument(words, str(i)) for i, words in enumerate(SENTENCES)], **SMALL)
    assert model.dv.index_to_key == list(map(str, range(40)))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Word2Vec([["a"], None]), TypeError, "sentence 1 .* not NoneType"),
        (lambda: Word2Vec([["a"], ["b"], [["c"]]]), TypeError, "sentence 2 .*unhashable"),
        (lambda: Word2Vec("corpus.txt"), TypeError, "a path is a corpus_file"),
        (lambda: Word2Vec(corpus_file="absent.txt"), TypeError, "absent.txt"),
        (lambda: Word2Vec([["a"]], corpus_file=__file__), TypeError, "not both"),
        (lambda: Doc2Vec([["a"]]), AttributeError, "document 0 .* no TaggedDocument"),
        (lambda: Doc2Vec([TaggedDocument(["a"], [[1]])]), TypeError, "tag must be hashable"),
    ],
)
def test_a_bad_corpus_is_refused_with_its_cause(make, error, message):
    with pytest.raises(error, match=message):
        make()
