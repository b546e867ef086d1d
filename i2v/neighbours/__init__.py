"""The neighbours of many items at once."""
