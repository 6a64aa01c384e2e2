"""The commands and their arguments."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from functools import partial

from handlecheck.arguments import (
    Add,
    add_depth_option,
    add_gate_options,
    add_search_options,
    add_test_options,
    add_timeout_option,
    apply_defaults,
)
lazy from handlespec import InputError

_EPILOG = """\
SPEC    a built-in name (see 'list'), FILE.py:NAME or MODULE:NAME
TARGET  ctypes:NAME, python:FILE.py:CLASS, python:MODULE:CLASS, exec:COMMAND,
        armnn:BACKEND.so, git:REV or build:DIR
Defaults come from handlecheck.toml. Status: 0 agrees, 1 differs, 2 could not check.
"""
_FORMATTER = partial(RawDescriptionHelpFormatter, max_help_position=27)

#: For each command, the argument that it cannot do without: its name, how the usage writes it,
#: and the key of `handlecheck.toml` that may stand for it.
_NEEDED = {
    "replay": ("impl", "--impl TARGET", "impl"),
    "shrink": ("impl", "--impl TARGET", "impl"),
    "diff": ("new", "OLD and NEW", "impl"),
    "identify": ("subject", "a TARGET or a FILE", "impl"),
    "verify": ("spec", "a SPEC", "against"),
    "show": ("spec", "a SPEC", "against"),
    "generate": ("spec", "a SPEC", "against"),
}
_POSITIONALS = {"diff": ("old", "new"), "show": ("spec", "newer")}
_WITHOUT_PROJECT = ("init", "list", "record")


def parse(words: Sequence[str]) -> Namespace:
    """With the project's defaults."""
    parser = make_parser()
    given, extra = parser.parse_known_args(words)
    # argparse fills optional positionals only from the words before the first option.
    for name in _POSITIONALS.get(given.command, ()):
        if extra and getattr(given, name) is None and not extra[0].startswith("-"):
            setattr(given, name, extra.pop(0))
    if given.command == "test":
        given.words, given.others = words[1:], extra  # For pytest.
    elif extra:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    if given.command not in _WITHOUT_PROJECT:
        apply_defaults(given, given.command)
    if given.command in _NEEDED:
        name, usage, key = _NEEDED[given.command]
        setattr(given, name, getattr(given, name) or getattr(given, key))
        if not getattr(given, name):
            keys = "`impl` or `build`" if key == "impl" else f"`{key}`"
            raise InputError(f"{given.command} needs {usage}, or a handlecheck.toml with {keys}")
    return given


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "handlecheck",
        description="Checks tensor memory handles against state-machine specifications.",
        epilog=_EPILOG,
        formatter_class=_FORMATTER,
    )
    # So that every command has these, whether or not it has their options.
    absent = ("impl", "against", "base", "traces", "jobs", "profile", "write_profile", "report")
    parser.set_defaults(**dict.fromkeys(absent))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, usage: str = "") -> Add:
        return commands.add_parser(
            name, help=summary, description=summary, epilog=_EPILOG, formatter_class=_FORMATTER,
            prog=f"handlecheck {name}", usage=f"%(prog)s {usage}" if usage else None,
            allow_abbrev=name != "test",
        ).add_argument  # fmt: skip

    add = command(
        "test", "check an implementation", "[OPTION...] [TRACES...] [pytest's -x, -k, -n, ...]"
    )
    add_test_options(add)
    add("-v", "--verbose", action="count", default=0, help="also say all that was searched")

    add = command("validate", "check recorded traces against a specification")
    add("files", nargs="+", metavar="FILE")
    add("--against", metavar="SPEC", help="default: the laws")
    add("--replies", metavar="FILE", help="a driver's raw replies to the one FILE of traces")

    add = command("replay", "run the calls of traces and print the outcomes")
    add("files", nargs="+", metavar="FILE")
    add("--impl", metavar="TARGET")
    add("--in-process", action="store_true", help="run a Python target here, for a debugger")
    add_timeout_option(add)

    add = command("shrink", "print the shortest trace that fails the same way")
    add("file", metavar="FILE")
    add("--impl", metavar="TARGET")
    add("--against", metavar="SPEC", help="default: the one declared, else the laws")
    add("--save-traces", metavar="DIR", help="also write each result there")
    add_timeout_option(add)

    add = command("diff", "list every change of behaviour, by cause", "[OLD [NEW]] [OPTION...]")
    add("old", nargs="?", metavar="OLD", help="a SPEC or a TARGET (default: git:HEAD)")
    add("new", nargs="?", metavar="NEW", help="a SPEC or a TARGET (default: the working tree)")
    add_search_options(add)
    add_gate_options(add)
    add("--junitxml", metavar="FILE", help="write a JUnit report")
    add("-v", "--verbose", action="store_true", help="also say all that was searched")

    add = command("bisect", "name the first commit on which a trace no longer holds")
    add("file", metavar="FILE")
    add("good", metavar="GOOD", help="a revision on which it holds")
    add("bad", metavar="BAD", help="a later one on which it does not")
    add_timeout_option(add)

    add = command("record", "run a program, and write its calls on handles as traces")
    add("-o", "--output", required=True, metavar="FILE")
    add("program", nargs="+", metavar="COMMAND", help="after --, the program and its arguments")

    add = command("generate", "print traces with their due outcomes, as test vectors")
    add("spec", nargs="?", metavar="SPEC")
    add_depth_option(add)

    add = command("verify", "prove or refute each law over all states in scope")
    add("spec", nargs="?", metavar="SPEC")
    add_search_options(add)

    add = command("identify", "name the specifications that something matches")
    add("subject", nargs="?", metavar="TARGET_OR_FILE")
    add_search_options(add)

    add = command("export", "print a trace as a standalone test")
    add("file", metavar="FILE")
    add("--to", required=True, choices=("pytest", "cpp"))
    add("--against", metavar="SPEC", help="take the expected outcomes from this specification")
    add("--impl", metavar="TARGET", help="what the test runs on")

    add = command("show", "print a specification as a table or diagram")
    add("spec", nargs="?", metavar="SPEC")
    add("newer", nargs="?", metavar="NEWER", help="a second SPEC, whose changes are marked")
    add("--format", choices=("table", "markdown", "mermaid", "dot"), default="table")

    command("list", "list the built-in specifications and implementations")

    add = command("init", "write a working implementation, its adapter and handlecheck.toml")
    add("language", choices=("python", "cpp"))
    add("folder", metavar="DIR")
    return parser
