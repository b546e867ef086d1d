"""From files, tables and iterables to the encoded corpus that the trainer takes."""

from i2v.corpus.iterables import as_sessions
from i2v.corpus.sessions import Sessions
from i2v.corpus.text import read_sessions

__all__ = ["Sessions", "as_sessions", "read_sessions"]
