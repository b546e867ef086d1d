from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, setup

core = Extension(
    "i2v._core",
    sources=["i2v/_core.pyx", *sorted(glob("csrc/*.c"))],
    depends=sorted(glob("csrc/*.h") + glob("i2v/*.px[di]")),
    include_dirs=["csrc"],
    # Without contraction the source alone decides where a multiply and an add fuse, whatever the compiler.
    extra_compile_args=["-std=gnu11", "-O3", "-ffp-contract=off", "-fno-math-errno", "-fvisibility=hidden"],
    libraries=["m", "pthread"],
)

setup(ext_modules=cythonize([core], build_dir="build/cython", language_level=3))
