"""One model in several threads, and in a forked process."""

import copy
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest

import i2v
from i2v.keys import Keys
from i2v.models import Word2Vec


def together(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return [future.result() for future in [pool.submit(call) for call in calls]]


class Overlapping:
    """Sessions whose reader waits for a second thread to start, and then gives it time to get ahead."""

    def __init__(self, sessions):
        self.sessions, self.reading = sessions, Event()

    def __iter__(self):
        self.reading.set()
        time.sleep(0.1)
        return iter(self.sessions)

    def then(self, call):
        return lambda: self.reading.wait() and call()


def test_two_updates_at_once_are_both_kept(shelves):
    model = i2v.Item2Vec(8, epochs=1).fit(shelves(100))
    first = Overlapping([["tent", 1]])
    together(lambda: model.update(first), first.then(lambda: model.update([["stove", 2]])))
    assert "tent" in model and "stove" in model and len(model.history) == 3


def test_two_threads_change_a_word2vec_one_after_the_other(shelves):
    sessions, new = shelves(200), [["tent", 1, "stove"]] * 5
    model = Word2Vec(sessions, vector_size=8, hs=1, workers=1, epochs=1)
    in_turn, first = copy.deepcopy(model), Overlapping(sessions)

    def train(model, corpus):
        model.train(corpus, total_examples=len(sessions), epochs=2)

    together(lambda: train(model, first), first.then(lambda: model.build_vocab(new, update=True)))
    train(in_turn, sessions)
    in_turn.build_vocab(new, update=True)
    np.testing.assert_array_equal(model.syn1neg, in_turn.syn1neg)


def test_queries_during_an_update_see_the_old_model_or_the_new(shelves):
    model = i2v.Item2Vec(8, epochs=2, deterministic=True).fit(shelves(300))
    new, done = shelves(3000, shelves=40, seed=1), Event()
    queries = (lambda m: m.similar(1), lambda m: m.recommend([1, 2]), lambda m: m.similar_table(2, items=[1]))
    states = [copy.deepcopy(model), copy.deepcopy(model).update(new)]
    answers = [[query(state) for state in states] for query in queries]

    def update():
        try:
            model.update(new)
        finally:
            done.set()

    def ask():
        while not done.is_set():
            assert all(query(model) in known for query, known in zip(queries, answers, strict=True))

    together(ask, ask, update)
    assert [query(model) for query in queries] == [known[1] for known in answers]


def test_tables_replaced_during_training_stay_alive_for_it(shelves):
    sessions, done = shelves(3000), Event()
    model = Word2Vec(sessions, vector_size=16, epochs=1)

    def train():
        try:
            model.train(sessions, total_examples=len(sessions), epochs=10)
        finally:
            done.set()

    def replace():
        while not done.wait(0.001):
            model.wv.vectors, model.syn1neg = model.wv.vectors.copy(), model.syn1neg.copy()

    together(train, replace)
    assert np.isfinite(model.wv.vectors).all() and len(model.history) == 11


def test_a_key_table_that_is_tokenising_refuses_other_threads():
    keys, text = Keys(), " ".join(map(str, range(100_000))).encode()

    def add():
        added = []
        for key in range(300):
            try:
                added.append((int(keys.add([key])[0]), key))
            except RuntimeError as error:
                assert "another thread" in str(error)
        return added

    added, (ids, _, _) = together(add, lambda: keys.table.tokenise(text, ord(" "), True, 2))
    assert keys.tolist(ids) == text.decode().split()
    assert all(keys.tolist([place]) == [key] for place, key in added)


FORKING = """
    import os, signal, numpy as np, i2v
    from i2v.models import Word2Vec

    def in_a_child(work):
        if not (child := os.fork()):
            signal.alarm(300)
            print(work(), flush=True)
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0

    sessions = np.random.default_rng(0).integers(1500, size=(3000, 6)).tolist()
"""


def test_a_child_trains_reads_and_exports_as_its_parent_did(python):
    code = """
    with open("events.csv", "w") as file:
        file.write("s,i\\n" + "".join(f"{s},{i}\\n" for s, items in enumerate(sessions) for i in items))

    def work():
        log = i2v.read_events("events.csv", item="i", session="s")
        model = i2v.Item2Vec(8, epochs=1, workers=2, deterministic=True).fit(log)
        model.export("neighbours.csv", 3)
        model.save("model")
        words = Word2Vec(sessions, vector_size=8, epochs=1, workers=2, deterministic=True, kernel="classic")
        return hash(open("neighbours.csv").read()), i2v.load("model").similar("1"), words.wv.most_similar(1)

    print(work(), flush=True)
    in_a_child(work)
    """
    parent, child = python(FORKING + code)
    assert parent == child


def test_a_child_searches_approximately_after_its_parent_did(python):
    pytest.importorskip("faiss")
    code = """
    model = i2v.Item2Vec(8, epochs=1).fit(sessions)
    print(len(model.similar_table(3, exact=False)), flush=True)
    in_a_child(lambda: len(model.similar_table(3, exact=False)))
    """
    assert python(FORKING + code, OMP_NUM_THREADS="2") == ["4500", "4500"]


def test_a_child_does_not_wait_for_a_thread_of_its_parent(python):
    code = """
    from threading import Event, Thread

    class Waits(i2v.models.callbacks.CallbackAny2Vec):
        def on_epoch_end(self, model):
            training.set()
            forked.wait()

    training, forked, model = Event(), Event(), Word2Vec(sessions, vector_size=8, epochs=1)
    size = {"total_examples": len(sessions), "epochs": 1}
    Thread(target=lambda: model.train(sessions, callbacks=[Waits()], **size), daemon=True).start()
    training.wait()
    in_a_child(lambda: model.train(sessions, **size)[1])
    """
    assert python(FORKING + code) == ["18000"]
