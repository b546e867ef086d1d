"""Runs one target under atheris: engine.py TARGET CPU_SECONDS FOLDER.

A target is a module with `seeds(folder)`, which gives the first inputs, and `check(data, folder)`, which
raises if i2v mishandles an input. Fuzzing goes on past that, and keeps one input for each place that raised.
"""

import importlib
import os
import signal
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import atheris

HANG_SECONDS = 10  # of CPU: a busy or suspended machine is no hang
MEMORY_MB = 2048


class Hang(BaseException):
    pass


def raise_hang(*_):
    raise Hang


def main(name, seconds, work):
    with atheris.instrument_imports(include=["i2v"]):
        target = importlib.import_module(name)
    corpus, failures = work / name / "corpus", work / name / "failures"
    for path in corpus, failures:
        path.mkdir(parents=True, exist_ok=True)
    scratch = tempfile.TemporaryDirectory(dir=work)
    for number, seed in enumerate(target.seeds(Path(scratch.name))):
        (corpus / f"seed-{number}").write_bytes(seed)
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGPROF, raise_hang)
    end, runs, found = time.process_time() + seconds, 0, set()

    def run(data):
        nonlocal runs
        runs += 1
        try:
            signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
            target.check(data, Path(scratch.name))
        except BaseException as error:
            if (place := place_of(error)) not in found:
                found.add(place)
                (failures / place).write_bytes(data)
                print(f"FAILED {failures / place}\n{traceback.format_exc(-4)}", flush=True)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        if time.process_time() > end:
            print(f"{name}: {runs:,} inputs in {seconds} s of CPU, {len(found)} failures", flush=True)
            scratch.cleanup()
            os._exit(bool(found))  # libFuzzer takes any other exit for a crash

    options = [f"-artifact_prefix={failures}/", f"-rss_limit_mb={MEMORY_MB}", "-malloc_limit_mb=1000000"]
    options += ["-detect_leaks=0", "-len_control=0", "-print_funcs=0", "-timeout=3600"]
    atheris.Setup([name, str(corpus), *options], run, custom_mutator=mutator_of(target))
    atheris.Fuzz()


def place_of(error):
    frames = traceback.extract_tb(error.__traceback__)
    last = next((frame for frame in reversed(frames) if "/i2v/" in frame.filename), frames[-1])
    return f"{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"


def mutator_of(target):
    """A target may have `mutate(data, seed)`, which knows its format. It makes every other change."""

    def mutate(data, size, seed):
        changed = target.mutate(data, seed) if seed % 2 and hasattr(target, "mutate") else None
        return atheris.Mutate(data, size) if changed is None else changed[:size]

    return mutate


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
