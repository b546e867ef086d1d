"""The loop over epochs of a Word2Vec or Doc2Vec."""

import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from i2v.errors import InputError
from i2v.exclusive import exclusive
from i2v.files import PathLike
from i2v.machine import thread_count
from i2v.models.corpora import Corpus
from i2v.models.encoding import Encoded
from i2v.models.network import locked_table, require_count
from i2v.models.notices import refuse_arguments, warn
from i2v.models.persistence import logger
from i2v.models.vocabulary import Vocabulary
from i2v.training import Job, Progress, Schedule, Trainer


class Fitting(Vocabulary):
    random: np.random.RandomState
    batch_words: int
    compute_loss: bool
    running_training_loss: float
    min_alpha_yet_reached: float
    train_count: int
    total_train_time: float
    history: list[dict[str, Any]]

    @exclusive
    def train(
        self,
        corpus_iterable: Iterable[Any] | None = None,
        corpus_file: PathLike | None = None,
        total_examples: int | None = None,
        total_words: int | None = None,
        epochs: int | None = None,
        start_alpha: float | None = None,
        end_alpha: float | None = None,
        word_count: int = 0,
        queue_factor: int = 2,
        report_delay: float = 1.0,
        compute_loss: bool | None = None,
        callbacks: Iterable[Any] = (),
        **kwargs: Any,
    ) -> Any:
        """Train on a corpus, as the rate falls linearly from `alpha` to `min_alpha`.

        An error or Ctrl-C leaves a model that can be queried, saved and trained further.

        Args:
            corpus_iterable, corpus_file: As in `build_vocab`. A generator will do for one epoch.
            total_examples, total_words: One is required, but the rate follows the corpus's true size.
            epochs: Required. It replaces the model's, as do `start_alpha`, `end_alpha` and `compute_loss`.
            word_count, queue_factor: Have no effect.
            report_delay: Seconds between messages to the log.
            callbacks: `CallbackAny2Vec` objects.

        Returns:
            For Word2Vec, the words trained and the words read, summed over the epochs. For Doc2Vec, None.
        """
        refuse_arguments("train", {name: 0 for name in kwargs if name in ("sentences", "iter")})
        corpus = self._corpus(corpus_iterable, corpus_file, passes=epochs or 1)
        if not len(self.wv) or not len(self.wv._table):
            raise RuntimeError(
                "the vocabulary is empty: call build_vocab first, on words that occur min_count "
                f"({self.min_count}) times"
            )
        if total_words is None and (total_examples is None or corpus_file is not None):
            wanted = (
                "total_words=model.corpus_total_words" if corpus_file else "total_examples=model.corpus_count"
            )
            raise InputError(f"train needs the size of the corpus, such as {wanted}")
        if epochs is None:
            raise InputError("train needs epochs, such as epochs=model.epochs")
        require_count("epochs", epochs, 1)
        self.alpha, self.min_alpha, self.epochs = (
            start_alpha or self.alpha,
            end_alpha or self.min_alpha,
            int(epochs),
        )
        self.compute_loss = self.compute_loss if compute_loss is None else compute_loss
        self._check_settings()
        if self.alpha > self.min_alpha_yet_reached:
            logger.warning("Effective 'alpha' higher than previous training cycles: each train() starts anew")
        if self.hs and self.negative:
            logger.warning("Both hierarchical softmax and negative sampling are activated. Both are trained")
        readers = (
            1
            if corpus_file is None or self.deterministic
            else thread_count(max(self.workers or 0, 0) or None)
        )
        totals = self._fit(
            corpus, list(callbacks or ()), (total_examples, total_words), report_delay, readers
        )
        return None if self._TAGGED else totals

    def _fit(
        self,
        corpus: Corpus,
        callbacks: list[Any],
        announced: tuple[int | None, int | None],
        report_delay: float,
        readers: int,
    ) -> tuple[int, int]:
        def notify(event: str) -> None:
            for callback in callbacks:
                getattr(callback, event)(self)

        if any(hasattr(callback, f"on_batch_{end}") for callback in callbacks for end in ("begin", "end")):
            warn("on_batch_begin and on_batch_end are never called, as in gensim 4: use on_epoch_end")
        epochs, trained, read = self.epochs, 0, 0
        encoded: Encoded | None = None
        self.running_training_loss = 0.0
        notify("on_train_begin")
        for epoch in range(epochs):
            notify("on_epoch_begin")
            previous, encoded = encoded, corpus.read(self._threads, may_have_changed=bool(callbacks))
            if encoded is not previous or callbacks:  # a callback may have replaced tables and settings too
                job = self._training_job(encoded)
                trainer = Trainer(job)
            if epoch == 0:
                _check_size(encoded, *announced)
                _require_finite(job, "so they cannot be trained")
                first_tags = _TagWatch(job)
            schedule = self._schedule(epoch, epochs, trainer.events, readers)
            trained += self._run_epoch(trainer, schedule, epoch, report_delay)
            read += trainer.events
            if callbacks or epoch == epochs - 1:
                _require_finite(
                    job, "after training: look for huge values in the vectors or in vectors_lockf"
                )
            notify("on_epoch_end")
        if read and not trained:
            warn("nothing was trained: every word is unknown or was dropped by subsampling (try sample=0)")
        elif untrained := first_tags.unchanged(job):
            warn(
                f"{untrained:,} tags keep the vectors that they had: their documents' words are unknown, or "
                "were all dropped by subsampling (try a lower min_count, or sample=0)"
            )
        self.train_count += 1
        self.add_lifecycle_event("train", msg=f"trained on {read} raw words ({trained} effective words)")
        notify("on_train_end")
        return trained, read

    def _training_job(self, encoded: Encoded) -> Job:
        self._check_settings()
        self._make_trainable()
        return replace(self._job(encoded), inputs=locked_table(self.wv), wants_loss=bool(self.compute_loss))

    def _schedule(self, epoch: int, epochs: int, words: int, readers: int) -> Schedule:
        """One epoch's. gensim holds the rate through each batch, so it ends where the last batch begins.

        Each of its readers of a `corpus_file` goes by its own words, and so through only its share of the
        epoch's fall. Users' rates and epochs are tuned to that.
        """
        whole = Schedule(epochs, max(self.alpha, self.min_alpha), self.min_alpha, 0)
        start, end = whole.rate(epoch), whole.rate(epoch + 1)
        end += (start - end) * (1 - 1 / readers)
        last_batch = min(1, max(self.batch_words, 0) * readers / max(words, 1))
        seed = int(self.random.randint(2**63, dtype=np.int64))
        return Schedule(1, start, end + (start - end) * last_batch, seed)

    def _run_epoch(self, trainer: Trainer, schedule: Schedule, epoch: int, report_delay: float) -> int:
        progress, reported = Progress(), time.monotonic()
        try:
            for progress in trainer.run_epoch(schedule, Progress()):
                if time.monotonic() - reported >= report_delay:
                    reported = time.monotonic()
                    logger.info("epoch %d: %.1f%%", epoch, 100 * progress.position / max(trainer.events, 1))
        finally:  # also after Ctrl-C
            for store in self._stores():
                store.norms = None
            self.total_train_time += progress.seconds
            self.running_training_loss += progress.loss if self.compute_loss else 0.0
        self.min_alpha_yet_reached = schedule.end_rate
        loss = progress.loss if self.compute_loss else None
        self.history.append({"loss": loss, "events": progress.events, "seconds": progress.seconds})
        message = "epoch %d: %d raw words (%d effective words) took %.1f s"
        logger.info(message, epoch, trainer.events, progress.events, progress.seconds)
        return progress.events

    def get_latest_training_loss(self) -> float:
        """The loss summed over the latest `train` call so far. `history` has each epoch's."""
        if not self.compute_loss:
            warn("the loss was not computed: give compute_loss=True")
        return self.running_training_loss

    def _after_load(self) -> None:
        super()._after_load()
        self.history = getattr(self, "history", None) or []


def _check_size(encoded: Encoded, total_examples: int | None, total_words: int | None) -> None:
    sentences, words = len(encoded.sessions), len(encoded.sessions.tokens)
    if not words and (total_examples or total_words):
        raise InputError(
            "the corpus has no words. If it is an iterator that build_vocab used up, give a list"
        )
    for name, announced, found in (
        ("total_examples", total_examples, sentences),
        ("total_words", total_words, words),
    ):
        if announced and announced != found:
            logger.warning(
                "%s is %d, and the corpus has %d: the rate follows the corpus", name, announced, found
            )


def _require_finite(job: Job, consequence: str) -> None:
    """A small job on a large model looks only at its own inputs, to which any NaN that it meets spreads."""
    if len(job.sessions.tokens) >= len(job.inputs.values):
        tables = [table.values for table in job.tables() if table is not job.tag_table]
    else:
        tables = [job.inputs.values[job.rows[job.rows >= 0]]]
    if job.tags is not None and job.tag_table is not None:
        tags, table = job.tags.values, job.tag_table.values
        tables.append(table if 4 * len(tags) >= len(table) else table[tags])
    if not all(np.isfinite(np.einsum("ij,ij->i", table, table)).all() for table in tables):
        raise InputError(f"the vectors hold NaN or values too large to multiply, {consequence}")


class _TagWatch:
    """Notices tags that a job should have moved and did not."""

    _COLUMNS = 4

    def __init__(self, job: Job) -> None:
        self.rows = np.zeros(0, np.int32)
        if job.tags is not None and (table := job.tag_table) is not None:
            self.rows = np.unique(job.tags.values)
            if table.locks is not None:
                self.rows = self.rows[table.locks[self.rows % len(table.locks)] != 0]
            self.before = table.values[self.rows, : self._COLUMNS]

    def unchanged(self, job: Job) -> int:
        if job.tag_table is None or self.rows.max(initial=0) >= len(job.tag_table.values):
            return 0
        return int((job.tag_table.values[self.rows, : self._COLUMNS] == self.before).all(1).sum())
