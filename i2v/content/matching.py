"""Noticing that a catalog spells its ids otherwise than the sessions do."""

import warnings
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from i2v._core import INTEGER_PREFIX
from i2v.errors import InputError
from i2v.keys import Keys

_TYPES = "123 and '123' are two ids, and ids from a text file are strings"
_SAMPLE = 1000


def check_spelling(known: Keys, catalog: Keys) -> None:
    """An unknown id of the catalog becomes a new item. Refuse or warn where that seems not to be meant."""
    rows = known.find(catalog)
    new = np.flatnonzero(rows < 0)
    if not len(new):
        return
    ours, theirs = known.tolist(range(min(_SAMPLE, len(known)))), catalog.tolist(new[:_SAMPLE])
    are_numbers = all(str(key).lstrip("-").isdigit() for key in (ours[0], theirs[0]))
    if are_numbers and len(new) == len(catalog) and not set(map(type, ours)) & set(map(type, theirs)):
        raise InputError(
            f"the catalog's ids are like {theirs[:3]}, and the model's like {ours[:3]}: {_TYPES}"
        )
    lacking = np.ones(len(known), bool)
    lacking[rows[rows >= 0]] = False
    unlisted = np.flatnonzero(lacking)
    twins = pc.index_in(_loosely(known.take(unlisted)), _loosely(catalog.take(new))).fill_null(-1).to_numpy()
    if (twins < 0).all():
        return
    pairs = list(zip(catalog.tolist(new[twins[twins >= 0]]), known.tolist(unlisted[twins >= 0]), strict=True))
    for listed, seen in pairs:
        if str(listed) == str(seen):
            raise InputError(f"the catalog has the id {listed!r} where the sessions have {seen!r}: {_TYPES}")
    warnings.warn(
        "the catalog has {!r:.80} where the sessions have {!r:.80}, which count as two items".format(
            *pairs[0]
        )
        + f"; {len(pairs):,} ids differ only in letter case, spaces or zeros" * (len(pairs) > 1),
        stacklevel=5,
    )


def _loosely(keys: Keys) -> Any:
    """Each key without its type, case, outer spaces, leading zeros and a spreadsheet's ".0"."""
    spelled = keys.spelled()
    plain = pc.if_else(
        pc.starts_with(spelled, INTEGER_PREFIX), pc.binary_replace_slice(spelled, 0, 1, b""), spelled
    )
    text = pc.utf8_ltrim(pc.utf8_trim_whitespace(pc.utf8_lower(plain.cast(pa.large_string()))), "0")
    return pc.replace_substring(text, ".0", "")
