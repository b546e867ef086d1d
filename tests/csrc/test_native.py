"""The C code on its own: under sanitizers, and with AVX-512 emulated. These need a C compiler."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from i2v._core import INSTRUCTION_SETS

HERE = Path(__file__).parent
CSRC = HERE.parents[1] / "csrc"
FLAGS = ["cc", "-std=gnu11", "-O1", "-g1", "-ffp-contract=off", "-fno-math-errno", f"-I{CSRC}"]
PORTABLE = [HERE / "train_all_modes.c", *(path for path in CSRC.glob("*.c") if "avx" not in path.name)]


def build(folder, flags, sources):
    """`sources` maps each file to flags of its own. Kernels that are left out stay undefined."""

    def compiled(source):
        subprocess.run(
            [*FLAGS, *flags, *sources[source], "-c", source, "-o", folder / f"{source.stem}.o"], check=True
        )
        return folder / f"{source.stem}.o"

    with ThreadPoolExecutor(2) as pool:
        objects = list(pool.map(compiled, sources))
    subprocess.run(["cc", *flags, *objects, "-o", folder / "train", "-lm", "-pthread"], check=True)
    return lambda *arguments: subprocess.check_output(
        [folder / "train", *map(str, arguments)], text=True
    ).split()


@pytest.mark.parametrize("sanitizers", ["thread", "address,undefined"])
def test_deterministic_training_has_no_race_and_no_stray_access(tmp_path, sanitizers):
    one_kernel = [f"-Dtile_kernel_{isa}=tile_kernel_baseline" for isa in ("avx2", "avx512")]
    flags = [f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all", *one_kernel]
    train = build(tmp_path, flags, dict.fromkeys(PORTABLE, ()))
    hashes = train("baseline", 1, 7, 32)
    assert len(set(hashes)) == 10
    assert hashes == train("baseline", 3, 7, 32) == train("baseline", 8, 7, 32)


@pytest.mark.skipif("avx2" not in INSTRUCTION_SETS, reason="needs AVX2")
def test_avx512_gives_the_bits_of_avx2(tmp_path):
    if "avx512" in INSTRUCTION_SETS:
        wide = {CSRC / "kernel_avx512.c": ()}
    elif Path("/usr/include/simde").exists():
        wide = {HERE / "emulated_avx512.c": ("-mavx2", "-mfma", "-Wno-psabi")}
    else:
        pytest.skip("needs AVX-512, or the SIMDe headers (libsimde-dev)")
    train = build(tmp_path, [], dict.fromkeys([*PORTABLE, CSRC / "kernel_avx2.c"], ()) | wide)
    sizes = 1, 5, 16, 24, 100, 120, 128, 233, 300, 512
    assert train("avx512", 2, *sizes) == train("avx2", 2, *sizes) != train("baseline", 2, *sizes)
