"""The rules by which gensim's vocabularies drop rare words."""

import heapq
from collections.abc import Callable, MutableMapping
from typing import Any

RULE_DEFAULT, RULE_DISCARD, RULE_KEEP = 0, 1, 2

TrimRule = Callable[[Any, int, int], int | None]  # (word, count, min_count) to one of the RULE_ values


def keep_vocab_item(word: Any, count: int, min_count: int, trim_rule: TrimRule | None = None) -> bool:
    """Whether a word stays in the vocabulary: as the rule says, or else by its count."""
    verdict = RULE_DEFAULT if trim_rule is None else trim_rule(word, count, min_count)
    return verdict == RULE_KEEP or (verdict != RULE_DISCARD and count >= min_count)


def prune_vocab(vocab: MutableMapping[Any, int], min_reduce: int, trim_rule: TrimRule | None = None) -> int:
    """Remove the words that `keep_vocab_item` rejects, and return the sum of their counts."""
    rejected = [
        word for word, count in vocab.items() if not keep_vocab_item(word, count, min_reduce, trim_rule)
    ]
    return sum(vocab.pop(word) for word in rejected)


def trim_vocab_by_freq(vocab: MutableMapping[Any, int], topk: int, trim_rule: TrimRule | None = None) -> None:
    """Keep the `topk` most frequent words, and those that tie with the last."""
    if topk < len(vocab):
        prune_vocab(vocab, heapq.nlargest(topk, vocab.values())[-1], trim_rule)
