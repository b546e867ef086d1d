"""`i2v tune`."""

import argparse
import json
import sys
from dataclasses import asdict
from typing import Any

from i2v.cli.catalog import add_catalog_options, catalog_from
from i2v.cli.inputs import add_input_options
from i2v.cli.scoring import add_split_options, read_parts
from i2v.cli.settings import add_setting_options, model_from
from i2v.evaluation.results import TITLES
from i2v.events.settings import microseconds
from i2v.item2vec import Item2Vec
from i2v.tuning import SEARCHED, Trial, Tuning, require_optuna, tune


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s INPUT... [options]"
    parser.epilog = f"It searches {', '.join(SEARCHED)}. Those that you give stay fixed."
    parser.add_argument(
        "--budget", default="5m", metavar="SPAN", help="after reading the input (default: 5m)"
    )
    parser.add_argument("--trials", type=int, metavar="N", help="stop after this many")
    parser.add_argument("--task", choices=TITLES, default="similar", help="whose recall (default: similar)")
    parser.add_argument("-k", type=int, default=20, metavar="N", help="the length of a ranking (default: 20)")
    add_catalog_options(parser)
    add_split_options(parser)
    add_input_options(parser)
    add_setting_options(parser)


def run(args: argparse.Namespace) -> None:
    require_optuna()
    microseconds(args.budget, "--budget")  # before a long read
    defaults = Item2Vec().settings()
    fixed = {
        name: value
        for name, value in model_from(args).settings().items()
        if value != defaults[name] or (name in SEARCHED and getattr(args, name) is not None)
    }
    catalog = catalog_from(args, args.catalog_category)
    train, validation = read_parts(args)
    options = {name: getattr(args, name) for name in ("task", "k", "trials")}
    result = tune(
        train, args.budget, validation=validation, catalog=catalog, on_trial=_show, **options, **fixed
    )
    print(json.dumps(asdict(result)) if args.json else _summary(result))


def _options(settings: dict[str, Any]) -> str:
    return " ".join(f"--{name.replace('_', '-')}={settings[name]:g}" for name in SEARCHED if name in settings)


def _show(trial: Trial) -> None:
    print(f"{trial.recall:.4f} in {trial.seconds:.1f} s: {_options(trial.settings)}", file=sys.stderr)


def _summary(result: Tuning) -> str:
    count, gain = len(result.trials), result.gain
    lines = [f"{count} trial{'s' * (count > 1)} in {result.seconds:.0f} s, the first with the defaults."]
    if result.share < 1:
        lines.append(f"To fit the budget, they used the last {result.share:.1%} of the training sessions.")
    if result.best is not result.trials[0]:
        lines.append(
            f"Recall@{result.k} of {result.task} on sessions that the search did not see: "
            f"{result.best.checked_recall:.4f} for the best trial and {result.trials[0].checked_recall:.4f} "
            f"for the defaults, a gain of {gain.value:+.4f} ({gain.low:+.4f} to {gain.high:+.4f})."
        )
    if not result.improved:
        return "\n".join([*lines, "Nothing beat the defaults: keep them."])
    advice = "Train with:" if gain.low > 0 else "The gain may be chance. To try it, train with:"
    return "\n".join([*lines, advice, _options(result.settings)])
