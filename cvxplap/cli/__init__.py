"""The `cvxplap` command. Each subcommand is a module whose `add_parser` sets `run`."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import import_module

import cvxplap

_COMMANDS = ("solve", "suggest", "demo", "reproduce", "cases")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line. Return 0 on success, 1 on failure and 2 for wrong usage."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack the č of Slepčev, or a user's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    args = _parser().parse_args(argv)
    try:
        return args.run(args)
    except KeyboardInterrupt:
        return 130
    except (ValueError, TypeError, OSError, ImportError, MemoryError, cvxplap.ConvergenceError) as error:
        print(f"cvxplap: error: {_describe(error)}", file=sys.stderr)
        return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="cvxplap", description=cvxplap.__doc__)
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _COMMANDS:
        import_module(f"cvxplap.cli.{name}").add_parser(subparsers)
    return parser


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error) or type(error).__name__
