import numpy as np

def format_rows(rows: np.ndarray, fixed: bool) -> list[bytes | None]:
    """Each float32 row as text, or None where it has a value outside the usual range."""

def parse_lines(block: bytes, values: np.ndarray, exact: bool) -> tuple[list[bytes], list[int]]:
    """Fill a float64 row from each line. Returns the keys, and the lines declined (kept whole as keys)."""
