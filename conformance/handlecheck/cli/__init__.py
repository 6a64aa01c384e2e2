"""The command line. A command's module is imported only when it runs, to keep start-up short."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from handlecheck.cli.parser import make_parser
from handlecheck.collector import collecting_rarely

AGREES, DIFFERS, COULD_NOT_CHECK = 0, 1, 2


@collecting_rarely()
def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if words[:1] == ["test"]:
        return int(import_module("handlecheck.cli.test").run(words[1:]))
    given = make_parser().parse_args(words)
    from handlespec import InputError

    try:
        status: int = import_module(f"handlecheck.cli.{given.command}").run(given)
        sys.stdout.flush()
        return status
    except InputError as error:
        print(f"handlecheck: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        print("handlecheck: interrupted", file=sys.stderr)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return COULD_NOT_CHECK
