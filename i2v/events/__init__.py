"""From a table with an event on each row to sessions."""

from i2v.events.reader import read_events

__all__ = ["read_events"]
