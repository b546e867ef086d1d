"""The `i2v` command. A subcommand is a module with `configure(parser)` and `run(args)`, loaded on demand."""

import argparse
import os
import sys
import warnings
from importlib import import_module
from typing import NoReturn

from i2v.errors import I2vError, InputError
from i2v.version import __version__

COMMANDS = {
    "demo": "train on a generated shop; print neighbours and recall",
    "train": "learn item vectors from sessions or an event log",
    "similar": "the items most like an item",
    "recommend": "what comes next in a session",
    "infer": "posteriors of documents or sessions, from Bayesian paragraph vectors",
    "evaluate": "recall on held-out sessions, beside baselines",
    "tune": "search for better settings within a time budget",
    "update": "add new sessions and items to a model",
    "add": "give vectors to a catalog's new items, without training",
    "export": "write vectors or neighbours for other programs",
    "report": "write one HTML page about a model",
    "word2vec": "train word vectors, with the flags of word2vec.c",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def main(argv: list[str] | None = None) -> int:
    """Run a command and return its exit status. A user's mistake is one line and status 2."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _complain(f"warning: {message}")
            status = _dispatch(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        _complain("interrupted")
        return 130
    except BrokenPipeError:  # as in `i2v ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        _complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except (I2vError, MemoryError) as error:
        _complain(str(error) or "out of memory")
    return 2


def _dispatch(argv: list[str]) -> int:
    if argv[:1] == ["word2vec"]:  # its flags are not argparse's
        return import_module("i2v.cli.word2vec").main(argv[1:])
    parser = Parser(prog="i2v", description="Similar items from shopping sessions.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"i2v {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, text in COMMANDS.items():
        command = commands.add_parser(
            name, help=text, description=f"{text[0].upper()}{text[1:]}.", allow_abbrev=False
        )
        if argv[:1] == [name]:
            command.add_argument("--json", action="store_true", help="print the result as JSON")
            import_module(f"i2v.cli.{name}").configure(command)
    args = parser.parse_args(argv)
    if args.command is None:
        parser.print_help()
    else:
        import_module(f"i2v.cli.{args.command}").run(args)
    return 0


def _complain(message: str) -> None:
    print("i2v:", " ".join(message.splitlines()), file=sys.stderr)
