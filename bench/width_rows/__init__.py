"""The operations that width.py times, and the data that it times them on."""
