"""How a job is cut into tiles, lanes and rounds.

Everything here but `threads` follows from the data and the settings, never from the machine: deterministic
training depends on that.
"""

import os
from dataclasses import dataclass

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


def longest(offsets: np.ndarray) -> int:
    blocks = range(0, len(offsets), _SESSIONS_AT_ONCE)
    return max(int(np.diff(offsets[at : at + _SESSIONS_AT_ONCE + 1]).max(initial=0)) for at in blocks)


def lay_out(job: Job, inference: bool = False) -> Layout:
    if job.kernel not in KERNELS:
        raise InputError(f"kernel must be one of {KERNELS}, not {job.kernel!r}")
    events = len(job.sessions.tokens)
    reach = job.window if job.model == "concat" else min(job.window, longest(job.sessions.offsets))
    max_tags = 0
    if job.tags is not None and not job.tags_predict:
        max_tags = job.tag_count if job.model == "concat" else longest(job.tags.offsets)
    E = lambda k, d: int(os.environ.get(k, d))
    lane_events = E("LANE", 2048 if job.deterministic else 16384)
    return Layout(
        instruction_set=instruction_set(),
        threads=min(
            thread_count(job.workers),
            -(-len(job.sessions) // 8) or 1 if inference else -(-events // lane_events) or 1,
        ),
        reach=reach,
        max_tags=max_tags,
        tile_inputs=E("IN", 24),
        tile_examples=E("EX", 64),
        shared_negatives=E("NEG", 8),
        fresh_negatives=E("FRESH", 4),
        lane_events=lane_events,
        round_lanes=E("LANES", 8) if job.deterministic else 0,
    )
