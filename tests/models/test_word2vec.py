import copy
import pickle

import numpy as np
import pytest

from i2v import InputError, model_file, objective
from i2v.models import KeyedVectors, Word2Vec, persistence, scoring
from i2v.models.callbacks import CallbackAny2Vec
from i2v.training import Trainer, trainer

SMALL = {"min_count": 1, "vector_size": 16, "sample": 0, "workers": 1, "epochs": 2}
MODES = [
    {"sg": 1},
    {"sg": 0},
    {"cbow_mean": 0},
    {"sg": 1, "hs": 1, "negative": 0},
    {"hs": 1, "negative": 0},
    {"sg": 1, "hs": 1},
]


class AtEpochEnd(CallbackAny2Vec):
    def __init__(self, action):
        self.on_epoch_end = action


def train(model, corpus, **settings):
    return model.train(corpus, total_examples=len(corpus), **{"epochs": 1, **settings})


def untrained(corpus, **settings):
    model = Word2Vec(**SMALL | settings)
    model.build_vocab(corpus)
    return model


@pytest.mark.parametrize("kernel", ["tile", "classic"])
@pytest.mark.parametrize("mode", MODES, ids=str)
def test_every_mode_learns_the_topics(mode, kernel, topics, purity):
    model = Word2Vec(topics, **SMALL | mode | {"workers": 2}, kernel=kernel, compute_loss=True)
    assert purity(model.wv) > 0.95
    first, second = (epoch["loss"] for epoch in model.history)
    assert 0 < second < first and model.get_latest_training_loss() == first + second


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_integer_words_train_exactly_as_strings(mode, tmp_path):
    numbers = (
        np.random.default_rng(0).permutation([0, 1, 2, 7, 9])[np.arange(600) ** 2 % 11 % 5].reshape(-1, 6)
    )
    ints, strings = (Word2Vec(corpus, **SMALL | mode) for corpus in (list(numbers), numbers.astype(str)))
    np.testing.assert_array_equal(ints.wv.vectors, strings.wv.vectors)
    assert 3 not in ints.wv and ints.wv.most_similar_cosmul(ints.wv.index_to_key[0])
    ints.wv.save_word2vec_format(tmp_path / "vectors")
    assert KeyedVectors.load_word2vec_format(tmp_path / "vectors").index_to_key == strings.wv.index_to_key


def test_the_loss_grows_past_what_float32_could_add_to(topics):
    def preset(model):
        model.running_training_loss = 2.0**40

    model, callback = untrained(topics, compute_loss=True), CallbackAny2Vec()
    callback.on_train_begin = preset
    train(model, topics[:5], callbacks=[callback])  # the flag is the constructor's
    assert model.get_latest_training_loss() - 2**40 == pytest.approx(model.history[0]["loss"], abs=0.01)
    assert model.history[0]["loss"] == pytest.approx(60 * 6 * np.log(2), rel=0.01)


def test_the_loss_does_not_shrink_with_workers(topics):
    models = [Word2Vec(topics, **SMALL | {"workers": n, "alpha": 0.001}, compute_loss=True) for n in (1, 4)]
    assert models[1].get_latest_training_loss() == pytest.approx(models[0].running_training_loss, rel=0.05)


def test_a_loss_that_was_not_computed_warns(topics):
    model = Word2Vec(topics[:50], **SMALL)
    with pytest.warns(UserWarning, match="compute_loss"):
        assert model.get_latest_training_loss() == 0
    assert model.history[0]["loss"] is None


@pytest.mark.parametrize("workers", [1, 2, -1, 0, None])
@pytest.mark.parametrize("length", [20, 1000, 60_000])
def test_each_word_is_trained_once_an_epoch(length, workers, write_lines):
    corpus = np.char.add("w", (np.arange(60_000) % 12_000).astype(str)).reshape(-1, length).tolist()
    model = untrained(corpus, workers=workers, batch_words=100_000, vector_size=4)
    before = model.wv.vectors.copy()
    assert train(model, corpus) == (60_000, 60_000)
    assert (model.wv.vectors != before).any(1).all()
    assert model.train(corpus_file=write_lines(corpus), total_words=60_000, epochs=2) == (120_000, 120_000)


def test_words_between_unusual_spaces_are_trained(write_lines):
    model = Word2Vec(corpus_file=write_lines([["a\u00a0b\u3000c"]]), **SMALL)
    assert (len(model.wv), model.history[0]["events"]) == (3, 3)


def test_the_rate_falls_over_all_epochs_and_follows_a_callback(topics, monkeypatch):
    rates, run_epoch = [], Trainer.run_epoch

    def spy(self, schedule, progress):
        rates.extend([schedule.rate(progress.epoch), schedule.rate(progress.epoch + 1)])
        return run_epoch(self, schedule, progress)

    monkeypatch.setattr(Trainer, "run_epoch", spy)
    model = untrained(topics[:9], batch_words=27)  # a quarter of the corpus
    train(model, topics[:9], epochs=2, start_alpha=0.5, end_alpha=0.1)
    assert (model.alpha, model.min_alpha, model.epochs, model.train_count) == (0.5, 0.1, 2, 1)
    train(model, topics[:9], epochs=2, callbacks=[AtEpochEnd(lambda model: setattr(model, "alpha", 0.01))])
    model.batch_words = 10_000
    train(model, topics[:9], epochs=2, start_alpha=0.5)
    assert rates == pytest.approx([0.5, 0.35, 0.3, 0.15, 0.5, 0.35, 0.1, 0.1, 0.5, 0.5, 0.3, 0.3])


def test_callbacks_see_a_consistent_model_in_order(topics, tmp_path):
    events = []

    class Recorder:
        def __getattr__(self, name):
            if "batch" in name:
                raise AttributeError(name)
            return lambda model: events.append(name)

    def query_and_save(model):
        word, score = model.wv.most_similar("0-1")[0]
        assert score == pytest.approx(model.wv.similarity("0-1", word), abs=1e-5)
        model.save(tmp_path / "model")

    model = Word2Vec(topics, callbacks=[Recorder(), AtEpochEnd(query_and_save)], **SMALL)
    assert events == ["on_train_begin", *["on_epoch_begin", "on_epoch_end"] * 2, "on_train_end"]
    np.testing.assert_array_equal(Word2Vec.load(tmp_path / "model").wv.vectors, model.wv.vectors)
    np.testing.assert_array_equal(Word2Vec(topics, **SMALL).wv.vectors, model.wv.vectors)
    with pytest.raises(ZeroDivisionError):
        train(model, topics[:9], callbacks=[AtEpochEnd(lambda model: 1 / 0)])


def test_ctrl_c_amid_an_epoch_leaves_a_usable_model(topics, tmp_path, monkeypatch):
    model, run_epoch = untrained(topics, sg=1), Trainer.run_epoch
    before = model.wv.vectors.copy()

    def interrupted(self, schedule, progress):
        model.wv.fill_norms()
        yield (progress := next(run_epoch(self, schedule, progress)))
        assert 0 < progress.position < self.events
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer, "SLICE_SECONDS", 0)
        patch.setattr(Trainer, "run_epoch", interrupted)
        train(model, topics * 5)
    word, score = model.wv.most_similar("0-1")[0]
    assert score == pytest.approx(model.wv.similarity("0-1", word), abs=1e-5)
    assert (model.wv.vectors != before).any()
    model.save(tmp_path / "model")
    assert train(Word2Vec.load(tmp_path / "model"), topics) == (60_000, 60_000)


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_a_huge_rate_leaves_finite_vectors(mode, topics):
    model = Word2Vec(topics, **SMALL | mode | {"workers": 4, "epochs": 1}, alpha=1000)
    assert np.isfinite(model.wv.vectors).all()


@pytest.mark.parametrize("table", ["vectors", "syn1neg", "vectors_lockf"])
def test_nan_is_refused_before_it_spreads(table, topics):
    model = untrained(topics)
    getattr(model if table == "syn1neg" else model.wv, table)[0] = np.nan
    before = model.wv.vectors.copy()
    with pytest.raises(InputError, match=r"NaN|finite"):
        train(model, topics)
    np.testing.assert_array_equal(model.wv.vectors, before)


def test_nan_that_a_small_job_meets_is_reported(topics):
    model = untrained(topics)
    model.syn1neg[:] = np.nan
    with pytest.raises(InputError, match="NaN"):
        train(model, topics[:2])


def test_training_that_does_nothing_warns():
    with pytest.warns(UserWarning, match="nothing was trained"):
        train(untrained([["a", "b"]]), [["x", "y"]])


@pytest.mark.parametrize("mode", MODES[:4], ids=str)
def test_vectors_from_a_file_stay_locked(mode, topics, tmp_path):
    model = untrained(topics[:200], **mode)
    model.wv.vectors_for_all(["0-1", "1-1"]).save_word2vec_format(tmp_path / "vectors", binary=True)
    model.wv.intersect_word2vec_format(tmp_path / "vectors", binary=True)
    before = model.wv.vectors.copy()
    train(model, topics[:200], epochs=2)
    still = np.flatnonzero((model.wv.vectors == before).all(1))
    assert {model.wv.index_to_key[row] for row in still} == {"0-1", "1-1"}


@pytest.mark.parametrize("mode", [{"sg": 1}, {"hs": 1}], ids=str)
def test_copies_of_every_kind_train_on_to_the_same_bits(mode, topics, tmp_path):
    model, path = Word2Vec(topics[:300], **SMALL | mode), tmp_path / "model"
    model.save(path)
    saved = path.read_bytes()
    copies = [copy.deepcopy(model), pickle.loads(pickle.dumps(model)), Word2Vec.load(path)]
    copies += [Word2Vec.load(path, mmap="r"), persistence.from_stored(model_file.read(path))]
    for each in [model, *copies]:
        train(each, topics[:100])
        each.build_vocab(topics[300:600], update=True)
        train(each, topics[300:600])
        np.testing.assert_array_equal(each.wv.vectors, model.wv.vectors)
    assert path.read_bytes() == saved and b"numpy.random" not in saved


def test_each_call_of_train_draws_other_numbers(topics):
    model = untrained(topics, sample=1e-3)
    assert len({train(model, topics) for _ in range(3)}) == 3


def test_reset_from_trains_and_shares_nothing(topics):
    other, model = Word2Vec(topics[:300], hs=1, **SMALL), Word2Vec([["x", "y"]], hs=1, **SMALL)
    model.reset_from(other)
    np.testing.assert_array_equal(model.wv.vectors, untrained(topics[:300]).wv.vectors)
    assert train(model, topics[:300]) == (3600, 3600)
    model.build_vocab([["x"]], update=True)
    assert "x" not in other.wv


def test_keys_and_tables_of_the_users_are_trained(topics):
    model = Word2Vec(topics[:100], hs=1, **SMALL)
    model.wv.add_vectors(["added"], np.ones((1, 16)))
    model.wv.vectors = model.wv.vectors.astype(np.float64)
    assert train(model, [["added", "0-1"]] * 9) == (18, 18) and (model.wv["added"] != 1).any()
    table = model.wv.vectors = model.wv.vectors.copy()
    train(model, topics[:9])
    assert model.wv.vectors is table
    fresh = Word2Vec(**SMALL)
    fresh.wv = model.wv.vectors_for_all(["added", "0-1"])
    with pytest.raises(RuntimeError, match="init_weights"):
        train(fresh, topics[:9])
    fresh.init_weights()
    assert train(fresh, [["added", "0-1"]]) == (2, 2)


@pytest.mark.parametrize("negative", [0, 5])
def test_a_vocabulary_of_one_word(negative):
    model = Word2Vec([["a", "a"]], hs=1, negative=negative, **SMALL)
    assert model.history[0]["events"] == 2 and model.score([["a", "a"]]).tolist() == [0]


def test_a_window_wider_than_any_basket_pairs_all_of_it(topics):
    model = Word2Vec(topics[:1], sg=1, window=10**6, shrink_windows=False, compute_loss=True, **SMALL)
    assert model.history[0]["loss"] == pytest.approx(12 * 11 * 6 * np.log(2), rel=0.01)


@pytest.mark.parametrize("mode", [{"sg": 1}, {}, {"cbow_mean": 0}], ids=str)
@pytest.mark.parametrize("size", [3, 37])
def test_score_equals_a_naive_sum(mode, size, topics, instruction_set, monkeypatch):
    monkeypatch.setattr(scoring, "_PRODUCTS_AT_ONCE", 1000)  # parts that begin inside a sentence
    model = Word2Vec(topics[:500], hs=1, negative=0, window=3, **SMALL | mode | {"vector_size": size})

    def log_chance(word, vector):
        nodes, code = (model.wv.get_vecattr(word, name) for name in ("point", "code"))
        return -np.logaddexp(0, np.where(code, 1, -1) * (model.syn1[nodes] @ vector)).sum()

    def naive(sentence):
        words = [word for word in sentence if word in model.wv]
        for i, word in enumerate(words):
            context = model.wv[words[max(0, i - 3) : i] + words[i + 1 : i + 4]]
            bag = context.sum(0) / (max(len(context), 1) if model.cbow_mean else 1)
            yield from (log_chance(word, vector) for vector in (context if model.sg else [bag]))

    sentences = [*topics[:3], [], ["0-1"], ["0-1", "unknown", "1-1"]]
    np.testing.assert_allclose(model.score(sentences), [sum(naive(s)) for s in sentences], rtol=1e-4)
    assert np.exp(
        [log_chance(word, model.wv["0-1"]) for word in model.wv.index_to_key]
    ).sum() == pytest.approx(1)
    with pytest.warns(UserWarning, match="first 2"):
        assert len(model.score(sentences, total_sentences=2)) == 2


def test_score_refuses_tables_that_do_not_fit(topics):
    model = Word2Vec(topics[:50], hs=1, negative=0, **SMALL)
    nodes = model.syn1
    for model.syn1, error in (nodes[:3], IndexError), (nodes[:, :-1], ValueError):
        with pytest.raises(error, match="tree"):
            model.score(topics[:3])
    model.syn1 = nodes * np.nan
    assert np.isnan(model.score(topics[:3])).all()


def test_predict_output_word_is_a_softmax_that_cannot_overflow(topics):
    model = Word2Vec(topics, **SMALL)
    predicted = model.predict_output_word(["3-1", "unknown", "3-2"], topn=len(model.wv))
    assert predicted[0][0].startswith("3-") and sum(share for _, share in predicted) == pytest.approx(1, 1e-4)
    model.syn1neg *= 1e4
    assert model.predict_output_word(["3-1", "3-2"], topn=1) == [(predicted[0][0], 1)]


def test_a_private_hook_of_gensims_is_refused():
    class Walker(Word2Vec):
        def _do_train_job(self, sentences, alpha, inits):
            raise AssertionError

    with pytest.raises(NotImplementedError, match="_do_train_job"):
        Walker([["a", "b"]], **SMALL)


def test_public_steps_of_a_subclass_are_called():
    class Choosy(Word2Vec):
        def prepare_vocab(self, **settings):
            del self.raw_vocab["b"]
            return super().prepare_vocab(**settings)

    assert Choosy([["a", "b", "c"]], **SMALL | {"seed": None}).wv.index_to_key == ["c", "a"]


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda: Word2Vec(window=0), ValueError, "window"),
        (lambda: Word2Vec(vector_size=0), ValueError, "vector_size"),
        (lambda: Word2Vec(negative=-1), ValueError, "negative"),
        (lambda: Word2Vec(alpha=float("nan")), ValueError, "alpha"),
        (lambda: Word2Vec(kernel="fast"), ValueError, "kernel"),
        (lambda: Word2Vec([["a"] * 5], epochs=0), ValueError, "epochs"),
        (lambda: Word2Vec([["a"] * 5], sample=-1), ValueError, "negative"),
        (lambda: Word2Vec([["a"] * 5], vector_size=2**30 + 2**29, min_count=9), RuntimeError, "min_count"),
        (lambda: Word2Vec([range(9999)], vector_size=2**30, min_count=1), MemoryError, "GB"),
        (lambda: Word2Vec(size=10), TypeError, "vector_size"),
        (lambda: Word2Vec(iter=10), TypeError, "epochs"),
        (lambda: Word2Vec()["a"], TypeError, "model.wv"),
        (lambda: Word2Vec().most_similar("a"), AttributeError, "wv.most_similar"),
        (lambda: Word2Vec().score([["a"]]), RuntimeError, "hs=1"),
    ],
)
def test_mistakes_are_named(use, error, message):
    with pytest.raises(error, match=message):
        use()


@pytest.mark.parametrize("kernel", ["tile", "classic"])
def test_a_score_of_exactly_minus_one_is_no_error(kernel):
    model = untrained(
        [["a", "b"]], sg=1, vector_size=1, negative=1, alpha=1e-9, min_alpha=1e-9, kernel=kernel
    )
    model.wv.vectors[:], model.syn1neg[:] = 1, -1
    train(model, [["a", "b"]], compute_loss=True)
    assert model.get_latest_training_loss() == pytest.approx(2 * objective.pair_loss(-1, [-1]), rel=0.01)


@pytest.mark.parametrize("parallel", [{"workers": 2}, {"deterministic": True}], ids=str)
@pytest.mark.parametrize("mode", [{}, {"sg": 1, "hs": 1, "negative": 0}], ids=str)
def test_one_epoch_of_walks_on_a_small_graph_loses_little_to_threads(mode, parallel):
    """Every row is hot here, so all that is learned passes through the merging of the threads' copies."""
    rng, groups = np.random.default_rng(0), np.arange(160) // 40
    edges = np.triu(rng.random((160, 160)) < np.where(groups[:, None] == groups, 0.3, 0.02), 1)
    neighbours = np.array([rng.choice(np.flatnonzero(row), 100) for row in edges | edges.T])
    steps = [np.arange(6400) % 160]
    for _ in range(19):
        steps.append(neighbours[steps[-1], rng.integers(100, size=6400)])
    settings = {"vector_size": 32, "epochs": 1, "compute_loss": True, **mode}
    alone, together = (Word2Vec(np.array(steps).T, **settings | each) for each in ({"workers": 1}, parallel))
    assert together.get_latest_training_loss() < 1.2 * alone.get_latest_training_loss()
    nearest = [[key for key, _ in together.wv.most_similar(node, topn=20)] for node in range(160)]
    assert (groups[nearest] == groups[:, None]).mean() > 0.9


@pytest.mark.parametrize(("deterministic", "share"), [(False, 0.25), (True, 1)])
def test_each_reader_of_a_file_goes_through_its_share_of_the_rates(write_lines, deterministic, share):
    path = write_lines([["a", "b"]] * 100)
    settings = {"alpha": 0.1, "min_alpha": 0, "epochs": 1, "batch_words": 1, "deterministic": deterministic}
    model = Word2Vec(corpus_file=path, workers=4, sample=0, **settings)
    assert model.min_alpha_yet_reached == pytest.approx(0.1 * (1 - share), abs=1e-3)
