"""From shuffled Parquet events to an encoded corpus: i2v beside pandas and gensim.

    python bench/events.py --events 10 100 --peer 20 --limit-gb 4

The events are generated: 2M products with Zipf popularity, five sessions a user, five events a session.
"pandas" sorts, groups and calls build_vocab; "slices" cuts one list instead of grouping. Each measurement is
a process of its own. With --limit-gb, i2v is told that its container has that much memory, and the run fails
if its peak resident size, mapped files included, is larger.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

ITEMS = 2_000_000
SESSION_EVENTS = 5
USER_SESSIONS = 5
ROWS_AT_ONCE = 1_000_000
GAP_SECONDS = 1800


def generate(path: Path, events: int) -> None:
    """Each row falls to a random session, so the file is shuffled without ever being in memory."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    random = np.random.default_rng(1)
    sessions = events // SESSION_EVENTS
    schema = pa.schema({"user": pa.int64(), "sku": pa.string(), "ts": pa.timestamp("ms")})
    with pq.ParquetWriter(path.with_suffix(".part"), schema) as writer:
        for first in range(0, events, ROWS_AT_ONCE):
            rows = min(ROWS_AT_ONCE, events - first)
            session = random.integers(0, sessions, rows)
            start = 1_700_000_000_000 + session * 2_654_435_761 % (90 * 86_400_000)
            rank = (ITEMS ** random.random(rows)).astype(np.int64)
            sku = pc.binary_replace_slice(pa.array(rank * 7_919 % ITEMS).cast(pa.string()), 0, 0, "sku-")
            columns = [session // USER_SESSIONS, sku, start + random.integers(0, 600_000, rows)]
            writer.write_table(pa.table(columns, schema=schema))
    path.with_suffix(".part").rename(path)


def with_i2v(path: str) -> tuple[int, int]:
    from i2v.events import read_events

    sessions = read_events(path, item="sku", user="user", time="ts")
    return len(sessions), int(np.count_nonzero(sessions.counts))


def with_pandas(path: str, group_by: bool = True) -> tuple[int, int]:
    import pandas as pd
    from gensim.models import Word2Vec

    events = pd.read_parquet(path).sort_values(["user", "ts"], kind="stable")
    opens = (events["user"].diff() != 0) | (events["ts"].diff() > pd.Timedelta(seconds=GAP_SECONDS))
    skus = events["sku"].astype(object)  # Arrow-backed strings are slower to put in lists
    if group_by:
        sessions = skus.groupby(opens.cumsum(), sort=False).agg(list).tolist()
    else:  # what an expert would write instead
        flat = skus.tolist()
        sessions = [flat[start:end] for start, end in pairwise([*np.flatnonzero(opens).tolist(), len(flat)])]
    model = Word2Vec(min_count=1, vector_size=1)  # build_vocab also allocates the vectors
    model.build_vocab(sessions)
    return len(sessions), len(model.wv)


READERS = {"i2v": with_i2v, "pandas": with_pandas, "slices": partial(with_pandas, group_by=False)}


def measure(reader: str, path: Path, limit_gb: float | None) -> dict:
    limit = ["--limit-gb", str(limit_gb)] if limit_gb else []
    command = [sys.executable, __file__, "--run", reader, str(path), *limit]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    if limit_gb and result["peak_gb"] > limit_gb:
        sys.exit(f"over the memory limit: {result}")
    return result


def pretend_container(folder: Path, limit_gb: float) -> None:
    """Show i2v the files that a container with this limit has. A real one needs privileges."""
    from i2v import machine

    (folder / "cgroup").write_text("0::/\n")
    (folder / "memory.max").write_text(str(int(limit_gb * 1e9)))
    machine.CGROUP_ROOT, machine.OWN_CGROUPS = folder, folder / "cgroup"


def run(reader: str, path: str) -> None:
    for module in ("duckdb", "pyarrow.compute", "i2v.events") if reader == "i2v" else ("pandas", "gensim"):
        __import__(module)
    start = time.perf_counter()
    sessions, items = READERS[reader](path)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps({"seconds": seconds, "peak_gb": peak / 1e9, "sessions": sessions, "items": items}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--events", type=float, nargs="*", default=[10, 100], help="millions, for i2v alone")
    parser.add_argument("--peer", type=float, nargs="*", default=[20], help="millions, for i2v and pandas")
    parser.add_argument("--limit-gb", type=float, help="the memory that i2v may use")
    parser.add_argument("--folder", type=Path, help="keep the generated files here")
    parser.add_argument("--shared", help="unused: the events are generated")
    parser.add_argument("--run", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if args.run:
            if args.limit_gb:
                pretend_container(Path(scratch), args.limit_gb)
            return run(*args.run)
        for millions in sorted({*args.events, *args.peer}):
            path = (args.folder or Path(scratch)) / f"events-{millions:g}M.parquet"
            if not path.exists():
                generate(path, int(millions * 1e6))
            results = {}
            for reader in READERS if millions in args.peer else ["i2v"]:
                result = results[reader] = measure(reader, path, args.limit_gb if reader == "i2v" else None)
                print(
                    f"{millions:4g}M events  {reader:6}  {result['seconds']:6.1f} s  "
                    f"{result['peak_gb']:5.2f} GB  {result['sessions']:,} sessions  "
                    f"{result['items']:,} items",
                    flush=True,
                )
            if len({(result["sessions"], result["items"]) for result in results.values()}) > 1:
                sys.exit("the readers disagree")


if __name__ == "__main__":
    main()
