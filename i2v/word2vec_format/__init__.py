"""word2vec's text and binary files, and GloVe's, which are the text without its header."""

from i2v.word2vec_format.reading import read, read_counts
from i2v.word2vec_format.writing import write, write_counts

__all__ = ["read", "read_counts", "write", "write_counts"]
