import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import i2v
from i2v.corpus import as_sessions
from i2v.keys import Keys

KEY = st.text(max_size=20) | st.integers() | st.sampled_from([1, "1", -(2**63), 2**64 - 1, "", "a\0"])
FORMS = {
    "tuples": lambda rows: tuple(map(tuple, rows)),
    "generators": lambda rows: (iter(row) for row in rows),
    "arrays": lambda rows: [np.array(row) for row in rows],
    "pandas": pd.Series,
    "pandas on arrow": lambda rows: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(rows))),
    "polars": pl.Series,
    "arrow": pa.array,
    "arrow chunks": lambda rows: pa.chunked_array([pa.array(rows[:1] + rows)[1:2], pa.array(rows[1:])]),
}


@given(st.lists(st.lists(KEY, max_size=8), max_size=20))
def test_keys_come_back_as_they_went_in(rows):
    sessions = as_sessions(rows)
    assert list(sessions) == list(pickle.loads(pickle.dumps(sessions))) == [row for row in rows if row]
    keys = [key for row in rows for key in row]
    assert dict(zip(sessions.keys.tolist(), sessions.counts, strict=True)) == {
        key: keys.count(key) for key in keys
    }


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("rows", [[[3, -(2**63), 3], [], [7]], [["007", "a b"], [], ["é"]]])
def test_every_container_gives_the_same_sessions(form, rows):
    assert list(as_sessions(FORMS[form](rows))) == [row for row in rows if row]


def test_a_matrix_and_a_session_longer_than_a_batch():
    matrix = np.arange(300_000).reshape(2, -1)
    assert list(as_sessions(matrix)) == matrix.tolist()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([["a"], "b c"], "session 1.*not str"),
        ([["a"], ["b", None]], "session 1.*NoneType"),
        ([[1.0, 2.0]], "session 0.*float"),
        ([[True]], "bool"),
        ([["a"], 5], "session 1.*not iterable"),
        ([{"a", "b"}], "not set"),
        ([["\ud800"]], "session 0.*surrogate"),
        (pa.array([["a"], ["b", None]]), "session 1.*null"),
        (pa.array(["a"]), "must hold lists"),
        (pd.DataFrame({"item": ["a"]}), "read_events"),
        ({"s1": ["a", "b"]}, "dict"),
    ],
)
def test_bad_sessions_are_named(source, message):
    with pytest.raises(i2v.InputError, match=message):
        as_sessions(source)


def test_an_error_in_the_iterable_passes_through():
    with pytest.raises(ZeroDivisionError):
        as_sessions([1 // n] for n in (1, 0))


@pytest.mark.parametrize(
    ("keys", "kind", "values"),
    [
        ([1, -2], pa.int64(), [1, -2]),
        ([2**64 - 1], pa.uint64(), [2**64 - 1]),
        ([2**64, 1], pa.large_string(), [str(2**64), "1"]),
        (["a", 1], pa.large_string(), ["a", "1"]),
    ],
)
def test_keys_as_an_arrow_column(keys, kind, values):
    column = Keys(keys).to_arrow()
    assert (column.type, column.to_pylist()) == (kind, values)


def test_one_column_cannot_hold_a_key_in_two_types():
    with pytest.raises(i2v.InputError, match="both an integer and a string"):
        Keys([1, "1"]).to_arrow()
