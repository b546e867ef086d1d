"""Stretches of a corpus as plain arrays, without its keys, and sessions made of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from i2v.corpus.sessions import Sessions
from i2v.keys import Keys

Piece = dict[str, Any]  # arguments of Sessions

_BY_EVENT = ("tokens", "times", "purchased")


def piece_of(sessions: Sessions, start: int = 0, end: int | None = None) -> Piece:
    """From the session that holds event `start` up to the one that holds event `end`.

    So stretches that meet share no session, and leave none out.
    """
    events = [start, len(sessions.tokens) if end is None else end]
    first, last = np.searchsorted(sessions.offsets, events, "right") - 1
    offsets = sessions.offsets[first : last + 1]
    return _taken(sessions, slice(first, last), slice(offsets[0], offsets[-1]), offsets - offsets[0])


def piece_where(sessions: Sessions, chosen: np.ndarray) -> Piece:
    lengths = np.diff(sessions.offsets)
    return _taken(sessions, chosen, np.repeat(chosen, lengths), np.append(0, np.cumsum(lengths[chosen])))


def _taken(sessions: Sessions, by_session: Any, by_event: Any, offsets: np.ndarray) -> Piece:
    piece: Piece = {"offsets": offsets, "max_span": sessions.max_span}
    for name, index in (dict.fromkeys(_BY_EVENT, by_event) | {"baskets": by_session}).items():
        if (array := getattr(sessions, name)) is not None:
            piece[name] = np.require(
                np.asarray(array[index]), requirements="A"
            )  # a socket's may be unaligned
    return piece


def joined(keys: Keys, pieces: Sequence[Piece], categories: np.ndarray | None = None) -> Sessions:
    """The pieces' tokens must all stand for these keys."""
    starts = np.cumsum([0, *(len(piece["tokens"]) for piece in pieces[:-1])])
    ends = [piece["offsets"][1:] + start for piece, start in zip(pieces, starts, strict=True)]
    names = [name for name in (*_BY_EVENT, "baskets") if name in pieces[0]]
    arrays: Piece = {name: np.concatenate([piece[name] for piece in pieces]) for name in names}
    offsets = np.concatenate([np.zeros(1, np.int64), *ends])
    return Sessions(keys, offsets=offsets, categories=categories, max_span=pieces[0]["max_span"], **arrays)
