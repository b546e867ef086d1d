import ast
import graphlib
from collections import defaultdict
from pathlib import Path

import i2v

PACKAGE = Path(i2v.__file__).parent


def test_imports_flow_one_way():
    """Between the top-level modules and packages, also from within functions."""
    parts = {path.name.partition(".")[0] for path in PACKAGE.iterdir()}
    uses = defaultdict(set)
    for path in PACKAGE.rglob("*.py"):
        user = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    first, second, *_ = f"{getattr(node, 'module', '')}.{alias.name}.".lstrip(".").split(".")
                    if first == "i2v" and second != user:
                        uses[user].add(second if second in parts else "__init__")
    order = list(graphlib.TopologicalSorter(uses).static_order())  # a cycle raises
    assert order.index("corpus") < order.index("training") < order.index("item2vec") < order.index("cli")
