"""The data that the benchmarks share, and a recall measure that owes nothing to i2v.

Diginetica is from the CIKM Cup 2016 and Tmall from the IJCAI-15 contest, both in the split of Wang et al.
(SIGIR 2020). Beauty is from the Amazon reviews of McAuley et al. (2015), as prepared by Zhou et al.
(CIKM 2020).
"""

import gzip
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

SESSION_SETS = ("diginetica", "tmall", "beauty")
SYNTHETIC = {
    "large": [],
    "large_test": ["--seed", "2", "--sessions", "20000"],
    "hot": ["--items", "50000", "--skew", "1.3", "--mean-length", "2.5", "--sessions", "4000000"],
    "full": ["--sessions", "50000000"],
}
LARGE_TEST_SESSIONS = 5000


@dataclass(frozen=True)
class Workloads:
    shared: Path  # holds data/ and tools/
    folder: Path  # keeps the generated files between runs

    def path(self, name: str) -> Path:
        """A plain text file with one session a line."""
        path = self.folder / f"{name}.txt"
        if not path.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(".partial")
            if name in SYNTHETIC:
                maker = [sys.executable, self.shared / "tools/make_sessions.py", partial, *SYNTHETIC[name]]
                subprocess.run(maker, check=True, stdout=subprocess.DEVNULL)
            else:
                partial.write_bytes(
                    gzip.decompress((self.shared / "data" / name / "train.txt.gz").read_bytes())
                )
            partial.rename(path)
        return path

    def steps(self, name: str) -> list[tuple[str, str]]:
        """Test cases: an item, and the different one that came next."""
        if name in SYNTHETIC:
            lines = self.path("large_test").read_text().splitlines()[:LARGE_TEST_SESSIONS]
        else:
            lines = (
                gzip.decompress((self.shared / "data" / name / "test.txt.gz").read_bytes())
                .decode()
                .splitlines()
            )
        return [(keys[-2], keys[-1]) for keys in map(str.split, lines) if keys[-2] != keys[-1]]


def similar_recall(keys: list, vectors: np.ndarray, steps: list[tuple[str, str]], k: int = 20) -> float:
    """The share of steps whose target is among the k nearest items by cosine. An unknown item is a miss."""
    norms = np.linalg.norm(vectors, axis=1)
    row = {key: index for index, key in enumerate(keys) if norms[index] > 0}
    known = np.array([(row[a], row[b]) for a, b in steps if a in row and b in row])
    unit = vectors / np.maximum(norms, 1e-30)[:, None]
    hits = 0
    for queries, targets in (part.T for part in np.array_split(known, len(known) // 256 + 1)):
        to_beat = np.einsum("ij,ij->i", unit[queries], unit[targets])[:, None] + 1e-6
        blocks = (unit[queries] @ unit[at : at + 4096].T for at in range(0, len(unit), 4096))
        ahead = sum((block > to_beat).view(np.uint8).sum(axis=1, dtype=np.int32) for block in blocks)
        hits += np.count_nonzero(ahead <= k)  # the query itself is one of those ahead
    return hits / len(steps)
