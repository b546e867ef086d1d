"""Training Item2Vec on a Dask cluster. Dask itself is imported by the first call."""

from i2v.distributed.fitting import fit

__all__ = ["fit"]
