import io

import pytest

from i2v import InputError, utils
from i2v.models import readers


def test_lines_from_paths_and_open_files_on_every_pass(tmp_path):
    text = "\ufeffa b c\r\n\r\nd\u3000é"
    (path := tmp_path / "corpus").write_bytes(text.encode())
    for source in (path, io.BytesIO(text.encode()), io.StringIO(text)):
        sentences = readers.LineSentence(source, max_sentence_length=2)
        assert list(sentences) == list(sentences) == [["a", "b"], ["c"], ["d", "é"]]
        assert list(readers.TaggedLineDocument(source))[1:] == [([], [1]), (["d", "é"], [2])]


def test_text8_joins_words_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "_BLOCK_CHARACTERS", 3)
    (tmp_path / "corpus").write_text("one two\nthree  four five")
    assert list(readers.Text8Corpus(tmp_path / "corpus", 2)) == [["one", "two"], ["three", "four"], ["five"]]


def test_folders(tmp_path):
    (tmp_path / "b").write_text("\nThe/at Jury/nn-tl ./. 1/2/cd\n")
    (tmp_path / "a").write_text("x\ny\n")
    (tmp_path / "folder").mkdir()
    assert list(readers.PathLineSentences(tmp_path, limit=1)) == [["x"]]
    assert list(readers.BrownCorpus(tmp_path)) == [["the/at", "jury/nn"]]
    assert next(iter(readers.TaggedBrownCorpus(tmp_path))).tags == [f"{tmp_path / 'b'}_SENT_1"]
    with pytest.raises(ValueError, match="neither"):
        readers.PathLineSentences(tmp_path / "missing")


def test_bad_encoding_names_the_file(tmp_path):
    (tmp_path / "latin").write_bytes(b"caf\xe9 x")
    with pytest.raises(UnicodeDecodeError, match="latin"):
        list(readers.LineSentence(tmp_path / "latin"))


def test_saved_sentences_read_back(tmp_path):
    utils.save_as_line_sentence([["a", 1], [], ["é"]], path := tmp_path / "corpus.gz")
    for bad in ([["new york"]], ["a sentence"]):
        with pytest.raises(InputError, match="sentence 1"):
            utils.save_as_line_sentence(bad, path)
    assert [document.words for document in readers.TaggedLineDocument(path)] == [["a", "1"], [], ["é"]]


def test_vocabulary_helpers():
    counts = utils.merge_counts({"kept": 1, "rare": 1, "banned": 9}, {"rare": 1, "usual": 3})
    verdicts = {"kept": utils.RULE_KEEP, "banned": utils.RULE_DISCARD}
    assert utils.prune_vocab(counts, 3, lambda word, *_: verdicts.get(word)) == 11
    assert counts == {"kept": 1, "usual": 3}
    utils.trim_vocab_by_freq(counts, 1)
    assert counts == {"usual": 3}
    assert list(utils.RepeatCorpus("ab", 3)) == list(utils.RepeatCorpusNTimes("ab", 2))[:3] == list("aba")
