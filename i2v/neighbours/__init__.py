"""The neighbours of many items at once: exact, or approximate by searching only the nearest cells."""

from i2v.neighbours.table import NeighbourTable

__all__ = ["NeighbourTable"]
