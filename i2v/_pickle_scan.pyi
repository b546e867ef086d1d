from mmap import mmap

def check(data: bytes | mmap) -> None:
    """Raises ValueError unless the data starts with a whole pickle that is safe to load."""
