"""The commands, with the start of their process. A peer is the script that a user of gensim would write."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial

from i2v.machine import thread_count
from width_rows import compatible, library
from width_rows.rows import SIZES, Peer, Prepare, Row, once_a_shop
from width_rows.shop import Shop

Words = Callable[[Shop], list[str]]
ONCE = frozenset({"usual"})  # for those that take no data
TRAIN = """
model = Word2Vec(corpus_file=sys.argv[1], sg=1, negative=10, min_count=1, epochs=1, workers=int(sys.argv[3]))
model.save(sys.argv[2])
"""
SIMILAR = "print(Word2Vec.load(sys.argv[1], mmap='r').wv.most_similar(sys.argv[2:]))"
EXPORT = "Word2Vec.load(sys.argv[1]).wv.save_word2vec_format(sys.argv[2], binary=True)"
UPDATE = """
model = Word2Vec.load(sys.argv[1])
model.build_vocab(corpus_file=sys.argv[2], update=True)
model.train(corpus_file=sys.argv[2], total_words=model.corpus_total_words, epochs=1)
model.save(sys.argv[3])
"""


def python(*start: str, words: Words = lambda shop: []) -> Prepare:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return lambda shop: partial(subprocess.run, [sys.executable, *start, *words(shop)], check=True, **quiet)


def command(line: str, words: Words = lambda shop: []) -> Prepare:
    return python("-m", "i2v", *line.split(), words=words)


def script(code: str, words: Words = lambda shop: []) -> tuple[Peer]:
    return (
        Peer("gensim", python("-c", f"import sys\nfrom gensim.models import Word2Vec\n{code}", words=words)),
    )


def ours_and(*rest: Words) -> Words:
    return lambda shop: [library.saved(shop), *(word for words in rest for word in words(shop))]


def theirs_and(rest: Words) -> Words:
    return lambda shop: [compatible.saved(shop, "gensim"), *rest(shop)]


def output(name: str) -> Words:
    return lambda shop: ["-o", shop.file(name)]


@once_a_shop
def saved_paragraphs(shop: Shop) -> str:
    library.fitted_bayesian(shop, library.PARAGRAPHS).save(path := shop.file("paragraphs.i2v"))
    return path


ONE_EPOCH = "--epochs 1 --vector-size 100"
GENSIM_IMPORT = script("")
GENSIM_TRAIN = script(TRAIN, lambda shop: [shop.text, shop.file("peer.model"), str(thread_count())])

ROWS = [
    Row("import i2v", python("-c", "import i2v"), ONCE, GENSIM_IMPORT),
    Row("import i2v.models", python("-c", "from i2v.models import Word2Vec"), ONCE, GENSIM_IMPORT),
    Row("i2v demo", command("demo"), ONCE),
    Row(
        "i2v train",
        command(f"train {ONE_EPOCH}", lambda shop: [shop.text, *output("trained.i2v")(shop)]),
        SIZES,
        GENSIM_TRAIN,
    ),
    Row(
        "i2v train, a log",
        command(
            f"train {ONE_EPOCH} --item sku --user user --time ts",
            lambda shop: [shop.log_csv, *output("trained.i2v")(shop)],
        ),
        SIZES,
        GENSIM_TRAIN,  # which is given the sessions ready
    ),
    Row(
        "i2v word2vec",
        command(
            "word2vec -cbow 0 -negative 10 -min-count 1 -iter 1 -binary 1",
            lambda shop: ["-train", shop.text, "-output", shop.file("vectors.bin")],
        ),
        SIZES,
        GENSIM_TRAIN,
    ),
    Row(
        "i2v similar",
        command("similar", ours_and(lambda shop: [shop.key])),
        SIZES | {"2M"},
        script(SIMILAR, theirs_and(lambda shop: [shop.key])),
    ),
    Row(
        "i2v recommend",
        command("recommend", ours_and(lambda shop: shop.session)),
        SIZES,
        script(SIMILAR, theirs_and(lambda shop: shop.session)),
    ),
    Row(
        "i2v update",
        command("update --epochs 1", ours_and(lambda shop: [shop.new_text], output("updated.i2v"))),
        SIZES,
        script(UPDATE, theirs_and(lambda shop: [shop.new_text, shop.file("peer.model")])),
    ),
    Row(
        "i2v export",
        command("export", ours_and(output("vectors.bin"))),
        SIZES,
        script(EXPORT, theirs_and(lambda shop: [shop.file("peer.bin")])),
    ),
    Row(
        "i2v add",
        command(
            "add",
            ours_and(lambda shop: ["--catalog", shop.products_csv], output("added.i2v")),
        ),
        SIZES,
    ),
    Row("i2v evaluate", command(f"evaluate {ONE_EPOCH} --cases {library.CASES}", lambda s: [s.text]), SIZES),
    Row("i2v tune", command(f"tune {ONE_EPOCH} --trials 1", lambda shop: [shop.text]), SIZES - {"10x"}),
    Row("i2v report", command("report", ours_and(output("report.html"))), SIZES),
    Row(
        "i2v infer",
        command("infer", lambda s: [saved_paragraphs(s), s.new_text, *output("posteriors.npz")(s)]),
        SIZES,
    ),
]
