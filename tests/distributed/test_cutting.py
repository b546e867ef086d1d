"""Files into parts, parts into shards and shards into rounds: each session once."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from i2v import Item2Vec
from i2v.corpus import as_sessions
from i2v.corpus.text import tokenise_files
from i2v.distributed.parts import cut_files
from i2v.distributed.rounds import plan_rounds
from i2v.distributed.shards import sessions_between, stripes
from i2v.errors import InputError

texts = st.lists(st.sampled_from(["a", "é", "bc", " ", "\n", "\n", "\r\n", "\r", "\ufeff"]), max_size=30).map(
    "".join
)


@given(st.lists(texts, min_size=1, max_size=4), st.integers(1, 9))
def test_spans_hold_each_line_once(tmp_path_factory, files, shards):
    paths = [tmp_path_factory.getbasetemp() / f"spans-{index}.txt" for index in range(len(files))]
    sizes = {path: path.write_bytes(text.encode()) for path, text in zip(paths, files, strict=True)}
    parts = [tokenise_files(spans, keep_empty=True) for spans in cut_files(sizes, shards, "utf-8")]
    assert [session for part in parts for session in part] == list(tokenise_files(paths, keep_empty=True))


def test_an_error_in_a_span_names_its_line_in_the_file(tmp_path):
    size = (path := tmp_path / "log.txt").write_bytes(b"a b\r\n\r\n" * 40 + b"c \xff\r\n")
    with pytest.raises(InputError, match="line 81: this is not UTF-8"):
        tokenise_files(cut_files({path: size}, 4, "utf-8")[-1])


@given(
    st.lists(st.lists(st.integers(1, 40), max_size=20), min_size=1, max_size=6),
    st.booleans(),
    st.integers(1, 5),
)
def test_shards_hold_each_session_once(lengths, in_order, shards):
    parts = [as_sessions([[f"{p}.{s}"] * n for s, n in enumerate(own)]) for p, own in enumerate(lengths)]
    sizes = [len(part.tokens) for part in parts]
    held = [
        session
        for shard in range(shards)
        for part, start, end in stripes(sizes, in_order, shard, shards)
        for session in sessions_between(parts[part], start, end)
    ]
    assert sorted(held) == sorted(session for part in parts for session in part)


@given(st.integers(1, 10**11), st.integers(1, 10**7), st.integers(1, 64), st.floats(0, 1))
def test_rounds_cover_each_shard_once_an_epoch(events, n_rows, shards, share):
    events = min(events, 10**9 * shards)
    rounds, size = (
        plan_rounds(events, n_rows, shards, Item2Vec(epochs=2).resolved(events)),
        int(events * share),
    )
    assert [step.number for step in rounds] == list(range(len(rounds)))
    for epoch in range(2):
        spans = [step.events_of(size) for step in rounds if step.epoch == epoch]
        assert spans[0][0] == 0 and spans[-1][1] == size
        assert all(one[1] == next_[0] for one, next_ in pairwise(spans))
