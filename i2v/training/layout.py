"""How a job is cut into tiles, lanes and rounds.

Everything here but `threads` follows from the data and the settings, never from the machine: deterministic
training depends on that.
"""

import math
import os
import platform
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from i2v._core import INSTRUCTION_SETS
from i2v.errors import InputError
from i2v.machine import thread_count
from i2v.training.job import KERNELS, Job

_SESSIONS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Layout:
    instruction_set: str
    threads: int
    reach: int  # the window, or less if no session is that long
    max_tags: int
    tile_inputs: int
    tile_examples: int
    tag_run: int
    shared_negatives: int
    fresh_negatives: int
    lane_events: int
    round_lanes: int  # 0 for Hogwild


def instruction_set() -> str:
    """The tile kernel's instruction set: this processor's fastest, or the one that I2V_ISA names."""
    name = os.environ.get("I2V_ISA", "").lower() or INSTRUCTION_SETS[0]
    if name not in INSTRUCTION_SETS:
        raise InputError(f"I2V_ISA is {name!r}, and this processor has {', '.join(INSTRUCTION_SETS)}")
    return name


def arithmetic() -> str:
    """The family of instruction sets that give the same bits as this one."""
    return f"baseline on {platform.machine()}" if instruction_set() == "baseline" else "AVX2 or AVX-512"


def longest(offsets: np.ndarray) -> int:
    if len(offsets) == 2:  # one document's inference is short enough for the rest to count
        return int(offsets[1])
    blocks = range(0, len(offsets), _SESSIONS_AT_ONCE)
    return max(int(np.diff(offsets[at : at + _SESSIONS_AT_ONCE + 1]).max(initial=0)) for at in blocks)


def lay_out(job: Job, inference: bool = False) -> Layout:
    if job.kernel not in KERNELS:
        raise InputError(f"kernel must be one of {KERNELS}, not {job.kernel!r}")
    sessions = job.sessions
    events, threads = len(sessions.tokens), thread_count(job.workers)
    reach = job.window if job.model == "concat" else min(job.window, longest(sessions.offsets))
    max_tags = 0
    if job.tags is not None and not job.tags_predict:
        max_tags = job.tag_count if job.model == "concat" else longest(job.tags.offsets)
    if job.content is not None:
        max_tags = longest(job.content.features.offsets)
    if inference:  # one document's vector must not depend on the others, so nothing here may
        threads = min(threads, -(-len(sessions) // 8))
        tiles = _Tiles(2, 2, 32) if job.tags_predict else _Tiles(4, 4, 16)
        lane_events, round_lanes = 1024, 0
    else:
        tiles = _tiles(job, reach)
        lane_events, round_lanes = _lanes(job, 2 * reach + max_tags * bool(job.content), threads)
        threads = min(threads, -(-events // lane_events), round_lanes or threads)
    return Layout(
        instruction_set=instruction_set(),
        threads=max(1, threads),
        reach=reach,
        max_tags=max_tags,
        tile_inputs=tiles.inputs,
        tile_examples=tiles.examples,
        tag_run=tiles.tag_run,
        shared_negatives=tiles.negatives,
        fresh_negatives=tiles.negatives // tiles.reuse,
        lane_events=lane_events,
        round_lanes=round_lanes,
    )


class _Tiles(NamedTuple):
    inputs: int
    examples: int
    negatives: int
    reuse: int = 1  # the tiles that each negative serves
    tag_run: int = 4


def _tiles(job: Job, reach: int) -> _Tiles:
    """Fewer shared negatives are faster, and noisier.

    A tag or a word of a long text must meet about as many distinct negatives as it would one pair at a time.
    Under Adagrad, or while rows have few events and are far from their optimum, the noise costs nothing.
    """
    events, rows = len(job.sessions.tokens), len(job.inputs.values)
    if job.model == "none":
        return _Tiles(inputs=32, examples=32, negatives=32)
    if job.model != "skip-gram":
        return _Tiles(24, 24, 16) if job.tags is None else _Tiles(24, 24, 8, tag_run=1)
    pairs = min(reach + 1 if job.shrink_windows else 2 * reach, events / max(1, len(job.sessions)))
    wanted = pairs * job.negative * min(1, math.sqrt(events / max(1, rows) / 400))
    wanted = max(wanted, 32) if job.tags_predict else wanted
    negatives = 8 if job.inputs.squares is not None else _clamp(4 * round(wanted / 4), 8, 32)
    return _Tiles(24, 48, negatives, reuse=2) if negatives <= 12 else _Tiles(24, 32, negatives)


def _lanes(job: Job, event_rows: int, threads: int) -> tuple[int, int]:
    """The events in a lane, and the lanes in a round. Lanes do not see each other's private rows, so together
    they must be a small part of the corpus, and must not go over the whole vocabulary many times."""
    events, rows = len(job.sessions.tokens), len(job.inputs.values)
    round_lanes = _clamp(events >> 15, 1, 8 if events < 1 << 28 else 32) if job.deterministic else 0
    at_once = round_lanes or threads
    lane_events = _clamp(min(events // 64, 8 * rows) // at_once, 256, 2048 if round_lanes else 1 << 15)
    if at_once == 1 or events < 4096:
        lane_events = 1 << 12
    # A lane cannot be interrupted, so keep it under about 10^9 multiplications.
    cost = (
        (event_rows + 32) * (job.negative + 1 if job.kernel == "classic" else 1) * job.inputs.values.shape[1]
    )
    return _clamp((1 << 28) // max(1, cost) // max(1, round_lanes // 4), 1, lane_events), round_lanes


def _clamp(value: int, least: int, most: int) -> int:
    return max(least, min(value, most))
