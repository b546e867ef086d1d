"""Vectors from what a catalog says of an item. docs/cold-start.md gives the method."""
