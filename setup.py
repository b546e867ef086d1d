from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, setup

core = Extension(
    "i2v._core",
    sources=["i2v/_core.pyx", *sorted(glob("csrc/*.c"))],
    depends=sorted(glob("csrc/*.h") + glob("i2v/*.px[di]")),
    include_dirs=["csrc"],
    # Without contraction the source alone decides where a multiply and an add fuse, whatever the compiler.
    extra_compile_args=[
        "-std=gnu11",
        "-O3",
        "-ffp-contract=off",
        "-fno-math-errno",
        "-fno-wrapv",
        "-fvisibility=hidden",
        "-g0",  # debug records of the inlined kernels would double the time of a build
    ],
    libraries=["m", "pthread"],
)

word2vec_text = Extension(
    "i2v._word2vec_text",
    sources=["i2v/_word2vec_text.pyx", "csrc/text/decimal.c"],
    depends=["csrc/text/decimal.h"],
    include_dirs=["csrc/text"],
    extra_compile_args=core.extra_compile_args,
    libraries=["m"],
)

search = Extension(
    "i2v._search",
    sources=["i2v/_search.pyx", "csrc/common.c", *sorted(glob("csrc/search/*.c"))],
    depends=[
        "csrc/common.h",
        "csrc/vector.h",
        "csrc/with_avx2.h",
        "i2v/_blend.pxi",
        *sorted(glob("csrc/search/*.h")),
    ],
    include_dirs=["csrc", "csrc/search"],
    extra_compile_args=core.extra_compile_args,
    libraries=["m"],
)

bayes = Extension(
    "i2v._bayes",
    sources=[
        "i2v/_bayes.pyx",
        "csrc/alias.c",
        "csrc/common.c",
        "csrc/parallel.c",
        *sorted(glob("csrc/bayes/*.c")),
    ],
    depends=sorted(glob("csrc/*.h") + glob("csrc/bayes/*.h")),
    include_dirs=["csrc", "csrc/bayes"],
    extra_compile_args=core.extra_compile_args,
    libraries=["m", "pthread"],
)

pickle_scan = Extension("i2v._pickle_scan", ["i2v/_pickle_scan.pyx"], extra_compile_args=["-O2", "-g0"])

extensions = [core, word2vec_text, search, bayes, pickle_scan]
setup(ext_modules=cythonize(extensions, build_dir="build/cython", language_level=3))
