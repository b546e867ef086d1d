"""Scoring word vectors on analogies and on pairs that people rated."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from i2v import search
from i2v.errors import InputError
from i2v.files import PathLike
from i2v.models.persistence import logger
from i2v.models.queries import VectorQueries, multiplied_cosines
from i2v.models.readers import text_lines

Section = dict[str, Any]  # "section": its name; "correct" and "incorrect": lists of questions

_SCORES_AT_ONCE = 1 << 23


class VectorEvaluation(VectorQueries):
    """The benchmarks of a KeyedVectors. Where words differ only in case, the first row stands for them."""

    def _rows_by_word(self, restrict_vocab: int | None, fold: bool) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row, key in enumerate(self.index_to_key[:restrict_vocab]):
            rows.setdefault(str(key).upper() if fold else str(key), []).append(row)
        return rows

    def evaluate_word_analogies(
        self,
        analogies: PathLike,
        restrict_vocab: int | None = 300000,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
        similarity_function: str = "most_similar",
    ) -> tuple[float, list[Section]]:
        """The share of "a b c d" lines where d is nearest to b - a + c, and the sections, then their total.

        A question with a word outside the first `restrict_vocab` rows is skipped, or with `dummy4unknown`
        counts as wrong. `similarity_function` is "most_similar" or "most_similar_cosmul".
        """
        if similarity_function not in ("most_similar", "most_similar_cosmul"):
            raise InputError(f"similarity_function cannot be {similarity_function!r}")
        rows = self._rows_by_word(restrict_vocab, case_insensitive)
        table = self._table[:restrict_vocab] / self._divisors()[:restrict_vocab]
        sections: list[Section] = []
        for name, questions in _read_analogies(analogies, case_insensitive):
            known = [question for question in questions if all(word in rows for word in question)]
            solved = set(_solved(table, rows, known, multiply=similarity_function != "most_similar"))
            counted = questions if dummy4unknown else known
            correct, incorrect = ([q for q in counted if (q in solved) == right] for right in (True, False))
            sections.append({"section": name, "correct": correct, "incorrect": incorrect})
        total = {
            side: [q for section in sections for q in section[side]] for side in ("correct", "incorrect")
        }
        sections.append({"section": "Total accuracy", **total})
        for section in sections:
            self.log_accuracy(section)
        return len(total["correct"]) / max(1, sum(map(len, total.values()))), sections

    def evaluate_word_pairs(
        self,
        pairs: PathLike,
        delimiter: str = "\t",
        encoding: str = "utf8",
        restrict_vocab: int | None = 300000,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
    ) -> tuple[Any, Any, float]:
        """SciPy's Pearson and Spearman results for "word, word, rating" lines, and the percentage unknown.

        A pair with an unknown word is skipped, or with `dummy4unknown` has the cosine 0.
        """
        from scipy import stats

        rows = self._rows_by_word(restrict_vocab, case_insensitive)
        rated = list(_read_pairs(pairs, delimiter, encoding, case_insensitive))
        ratings, cosines, unknown = [], [], 0
        for one, other, rating in rated:
            known = one in rows and other in rows
            unknown += not known
            if known or dummy4unknown:
                ratings.append(rating)
                cosines.append(self._row_cosine(rows[one][0], rows[other][0]) if known else 0.0)
        if len(ratings) < 2:
            raise InputError(
                f"{pairs} has {len(rated)} pairs split by {delimiter!r}, {unknown} of them unknown: too few"
            )
        result = (
            stats.pearsonr(ratings, cosines),
            stats.spearmanr(ratings, cosines),
            100 * unknown / len(rated),
        )
        self.log_evaluate_word_pairs(*result, pairs)
        return result

    def _row_cosine(self, one: int, other: int) -> float:
        return float(search.unit(self._table[one]) @ search.unit(self._table[other]))

    @staticmethod
    def log_accuracy(section: Section) -> None:
        """Log one section of `evaluate_word_analogies`."""
        right = len(section["correct"])
        if asked := right + len(section["incorrect"]):
            logger.info("%s: %.1f%% (%i/%i)", section["section"], 100 * right / asked, right, asked)

    @staticmethod
    def log_evaluate_word_pairs(pearson: Any, spearman: Any, oov: float, pairs: PathLike) -> None:
        """Log the result of `evaluate_word_pairs`."""
        logger.info("%s: Pearson %.4f, Spearman %.4f, %.1f%% unknown", pairs, pearson[0], spearman[0], oov)


def _solved(
    table: np.ndarray, rows: dict[str, list[int]], questions: list[tuple[str, ...]], multiply: bool
) -> Iterator[tuple[str, ...]]:
    """The questions that a table of unit rows gets right, many to one matrix product."""
    step = max(1, _SCORES_AT_ONCE // max(1, len(table)))
    for start in range(0, len(questions), step):
        batch = questions[start : start + step]
        a, b, c = (table[[rows[question[place]][0] for question in batch]] for place in range(3))
        scores = (
            multiplied_cosines([b @ table.T, c @ table.T], [a @ table.T])
            if multiply
            else (b + c - a) @ table.T
        )
        for question, candidates in zip(batch, scores, strict=True):
            candidates[[row for word in question[:3] for row in rows[word]]] = -np.inf
            if candidates.argmax() in rows[question[3]] and question[3] not in question[:3]:
                yield question


def _read_analogies(path: PathLike, fold: bool) -> list[tuple[str, list[tuple[str, ...]]]]:
    sections: list[tuple[str, list[tuple[str, ...]]]] = []
    for number, line in enumerate(text_lines(path), 1):
        words = tuple((line.upper() if fold else line).split())
        if line.startswith(": "):
            sections.append((line[2:].strip(), []))
        elif words and not sections:
            raise InputError(
                f"{path}, line {number}: expected a line like ': section name' before the questions"
            )
        elif len(words) == 4:
            sections[-1][1].append(words)
        elif words:
            logger.warning("%s, line %d: skipped, because it does not have four words", path, number)
    return sections


def _read_pairs(
    path: PathLike, delimiter: str, encoding: str, fold: bool
) -> Iterator[tuple[str, str, float]]:
    for number, line in enumerate(text_lines(path, encoding), 1):
        if line.strip() and not line.startswith("#"):
            try:
                one, other, rating = (field.upper() if fold else field for field in line.split(delimiter))
                yield one.strip(), other.strip(), float(rating)
            except ValueError:
                logger.info("%s, line %d: skipped, because it is not two words and a rating", path, number)
