"""What the commands that score a model share: the split, the options and the training."""

import argparse
import sys
from dataclasses import replace
from typing import Any

from i2v.cli.catalog import catalog_from
from i2v.cli.inputs import describe, read_input
from i2v.corpus import Sessions
from i2v.errors import InputError
from i2v.evaluation import Evaluation, Evaluator, split
from i2v.evaluation.leaks import events_beyond
from i2v.evaluation.splitting import METHODS
from i2v.item2vec import Item2Vec

_SPLIT_OPTIONS = ("test", "split", "at", "horizon", "ongoing")


def training_catalog(args: argparse.Namespace, model: Any) -> Any:
    """The catalog to train with. A saved model may be trained afresh, and then needs what it had."""
    if not len(model):
        return catalog_from(args, model.category)
    if args.held_out or not isinstance(model, Item2Vec) or not (model.category or model.state.tower):
        return None
    if args.catalog is None:
        raise InputError(f"{args.model} was trained with a catalog: give it with --catalog")
    return catalog_from(args, model.category, model)


def amount(text: str) -> int | float | str:
    """A count, a share, or else a word or length of time, which the library checks."""
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text


def add_split_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what is held out")
    group.add_argument(
        "--test",
        type=amount,
        metavar="X",
        help="a share of the sessions (default: 0.1), a number, or like 7d",
    )
    group.add_argument(
        "--split", choices=METHODS, help="last is each session's last event (default: time, or else order)"
    )
    group.add_argument("--at", metavar="TIME", help="the time of the cut, such as 2024-03-01")
    group.add_argument("--horizon", metavar="SPAN", help="test only on this much time after the cut")
    group.add_argument(
        "--ongoing", action="store_true", default=None, help="also test on sessions under way at the cut"
    )
    group.add_argument(
        "--held-out",
        nargs="+",
        metavar="FILE",
        help="test sessions, read like INPUT, which is then not split",
    )


def add_evaluation_options(parser: argparse.ArgumentParser) -> None:
    add_split_options(parser)
    group = parser.add_argument_group("scoring")
    group.add_argument("-k", type=int, default=20, metavar="N", help="the length of a ranking (default: 20)")
    group.add_argument(
        "--cases",
        type=amount,
        default="auto",
        metavar="N",
        help="how many to sample, or all (default: 20000 at most)",
    )
    group.add_argument("--last-only", action="store_true", help="only a session's last event is a target")
    group.add_argument(
        "--exclude-seen",
        action=argparse.BooleanOptionalAction,
        help="never recommend a session's own items (default: where repeats are rare)",
    )
    group.add_argument("--trending", metavar="SPAN", help="how far back the trending baseline counts")


def read_parts(args: argparse.Namespace) -> tuple[Sessions, Sessions]:
    """The training and the test sessions."""
    if args.held_out and (given := [name for name in _SPLIT_OPTIONS if getattr(args, name) is not None]):
        raise InputError(f"with --held-out nothing is split, so --{given[0]} has no meaning")
    sessions = read_input(args)
    print(describe(sessions), file=sys.stderr)
    if args.held_out:
        test = read_input(argparse.Namespace(**vars(args) | {"input": args.held_out}))
        print(f"Held out: {describe(test)}", file=sys.stderr)
        return sessions, test
    method, ongoing = args.split or "auto", bool(args.ongoing)
    return split(
        sessions,
        args.test,
        method=method,
        at=args.at,
        horizon=args.horizon,
        ongoing=ongoing,
        seed=_seed(args),
    )


def evaluation_from(args: argparse.Namespace, model: Any, catalog: Any) -> Evaluation:
    """Score a model, which is first trained if it is not, or afresh if it has seen the split's test part."""
    train, test = read_parts(args)
    options = {name: getattr(args, name) for name in ("cases", "last_only", "exclude_seen", "trending")}
    evaluator = Evaluator(model, test, args.k, train, seed=_seed(args), **options)
    notes = []
    if len(model) and not args.held_out and events_beyond(model.store.items, train).any():
        if not isinstance(model, Item2Vec):
            raise InputError(
                "the model has seen more than the training part: give new sessions with --held-out"
            )
        model = Item2Vec(**model.settings())
        notes.append(
            "The saved model has seen more than the training part, "
            "so these are the figures of a new one with its settings, trained on that part alone."
        )
    if not len(model):
        model.fit(train, catalog=catalog)
    result = evaluator.evaluate(model)
    return replace(result, notes=notes + result.notes)


def _seed(args: argparse.Namespace) -> int:
    return 1 if getattr(args, "seed", None) is None else args.seed
