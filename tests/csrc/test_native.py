"""The C code on its own: under sanitizers, with AVX-512 emulated, and for Arm under qemu."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from i2v._core import INSTRUCTION_SETS

HERE = Path(__file__).parent
CSRC = HERE.parents[1] / "csrc"
FLAGS = ["-std=gnu11", "-O1", "-ffp-contract=off", "-fno-math-errno", f"-I{CSRC}"]
QUICK = ["-Dalways_inline=unused"]  # forced inlining takes most of the time of a build
PROGRAMS = [HERE / "train_all_modes.c", HERE / "other_parts.c", HERE / "bayes_models.c"]
LIBRARY = [
    path
    for folder in (".", "bayes", "search", "text")
    for path in (CSRC / folder).glob("*.c")
    if "avx" not in path.name
]
ARM_COMPILER, ARM_EMULATOR = "aarch64-linux-gnu-gcc", "qemu-aarch64"


def baseline_for(*kernels):
    return [f"-D{kernel}_{isa}={kernel}_baseline" for kernel in kernels for isa in ("avx2", "avx512")]


def build(folder, flags, kernels=None, compiler="cc", emulator=()):
    """A function for each program, which runs it. `kernels` maps further files to flags of their own."""
    sources = dict.fromkeys([*PROGRAMS, *LIBRARY], ()) | (kernels or {})

    def compiled(source):
        output = folder / f"{source.parent.name}-{source.stem}.o"
        subprocess.run([compiler, *FLAGS, *flags, *sources[source], "-c", source, "-o", output], check=True)
        return output

    def linked(program):
        binary = program.with_suffix("")
        subprocess.run([compiler, *flags, program, *library, "-o", binary, "-lm", "-pthread"], check=True)
        return lambda *arguments, **variables: subprocess.check_output(
            [*emulator, binary, *map(str, arguments)], encoding="utf-8", env=os.environ | variables
        ).split()

    with ThreadPoolExecutor(2) as pool:
        train, others, bayes, *library = pool.map(compiled, sources)
    return linked(train), linked(others), linked(bayes)


def posteriors(bayes, path, threads, *sizes):
    bayes(path, threads, *sizes)
    return np.fromfile(path, np.float32)


@pytest.fixture(scope="module")
def sanitized(tmp_path_factory):
    return build_sanitized(tmp_path_factory.mktemp("sanitized"), "address,undefined")


def build_sanitized(folder, sanitizers):
    flags = [f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all", "-g1"]
    return build(folder, [*flags, *QUICK, *baseline_for("tile_kernel", "search", "bayes")])


@pytest.mark.parametrize("fault", ["race", "stray access"])
def test_any_threads_give_the_same_bits_without(fault, sanitized, tmp_path):
    train, others, bayes = build_sanitized(tmp_path, "thread") if fault == "race" else sanitized
    hashes = train("baseline", 1, 7, 32)
    assert len(set(hashes)) == 10
    assert hashes == train("baseline", 3, 7, 32) == train("baseline", 8, 7, 32)
    assert len(others()) > 100
    np.testing.assert_array_equal(*(posteriors(bayes, tmp_path / "bayes", threads, 7) for threads in (1, 3)))


@pytest.mark.skipif("avx2" not in INSTRUCTION_SETS, reason="needs AVX2")
def test_avx512_gives_the_bits_of_avx2(tmp_path):
    if "avx512" in INSTRUCTION_SETS:
        wide = {CSRC / "kernel_avx512.c": ()}
    elif Path("/usr/include/simde").exists():
        wide = {HERE / "emulated_avx512.c": ("-mavx2", "-mfma", "-Wno-psabi")}
    else:
        pytest.skip("needs AVX-512, or the SIMDe headers (libsimde-dev)")
    train, *_ = build(
        tmp_path, [*QUICK, *baseline_for("search", "bayes")], {CSRC / "kernel_avx2.c": ()} | wide
    )
    sizes = 1, 5, 16, 24, 100, 120, 128, 233, 300, 512
    assert train("avx512", 2, *sizes) == train("avx2", 2, *sizes) != train("baseline", 2, *sizes)


@pytest.mark.skipif(
    not (shutil.which(ARM_COMPILER) and shutil.which(ARM_EMULATOR)),
    reason="needs gcc-aarch64-linux-gnu and qemu-user",
)
def test_arm_gives_the_numbers_of_this_processor(sanitized, tmp_path):
    """Other tests hold this kernel to an oracle. Arm's fuses multiply-adds, so the last bits differ."""
    builds = sanitized, build(tmp_path, ["-O3", "-static"], compiler=ARM_COMPILER, emulator=[ARM_EMULATOR])
    for name, (train, *_) in zip(("here", "arm"), builds, strict=True):
        hashes = train("baseline", 2, 23, 128, TABLES=str(tmp_path / name))
    here, arm = (np.fromfile(tmp_path / name, np.float32) for name in ("here", "arm"))
    assert len(here) > 1e6 and np.isfinite(here).all()
    np.testing.assert_allclose(arm, here, rtol=0, atol=1e-5)
    (_, others, _), (arm_train, arm_others, _) = builds
    assert arm_train("baseline", 3, 23) == hashes[:5]
    assert arm_others() == others()
    here, arm = (posteriors(bayes, tmp_path / "bayes", 2, 1, 23, 40) for *_, bayes in builds)
    assert len(here) > 1e5 and np.isfinite(here).all()
    np.testing.assert_allclose(arm, here, rtol=1e-4, atol=1e-5)
