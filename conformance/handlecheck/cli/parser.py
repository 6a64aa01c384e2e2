"""The commands and their arguments."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter

from handlecheck.arguments import (
    add_depth_option,
    add_gate_options,
    add_search_options,
    add_timeout_option,
)

_EPILOG = """\
SPEC    a built-in name (see 'list'), FILE.py:NAME or MODULE:NAME
TARGET  ctypes:NAME, python:FILE.py:CLASS, python:MODULE:CLASS, exec:COMMAND
        or armnn:BACKEND.so

exit status: 0 agrees, 1 differs, 2 could not check
"""


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "handlecheck",
        description="Checks tensor memory handles against state-machine specifications.",
        epilog=_EPILOG,
        formatter_class=RawDescriptionHelpFormatter,
    )
    # What `Options.of` reads, for the commands that lack these options.
    parser.set_defaults(traces=None, jobs=None, profile=None, write_profile=None)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=summary, epilog=_EPILOG,
            formatter_class=RawDescriptionHelpFormatter,
        )  # fmt: skip

    command("test", "run the conformance suite: --impl TARGET [--against SPEC]")

    add = command("validate", "check recorded traces against a specification").add_argument
    add("files", nargs="+", metavar="FILE")
    add("--against", metavar="SPEC", help="default: the laws")

    add = command("replay", "run the calls of traces and print the outcomes").add_argument
    add("files", nargs="+", metavar="FILE")
    add("--impl", required=True, metavar="TARGET")
    add("--in-process", action="store_true", help="run a Python target here, for a debugger")
    add_timeout_option(add)

    add = command("shrink", "print the shortest trace that fails the same way").add_argument
    add("file", metavar="FILE")
    add("--impl", required=True, metavar="TARGET")
    add("--against", metavar="SPEC", help="default: the one declared, else the laws")
    add("--save-traces", metavar="DIR", help="also write each result there")
    add_timeout_option(add)

    add = command("diff", "list every change of behaviour, by cause").add_argument
    add("old", metavar="OLD", help="a SPEC or a TARGET")
    add("new", metavar="NEW", help="a SPEC or a TARGET")
    add_gate_options(add)
    add_search_options(add)

    add = command("bisect", "name the first commit on which a trace no longer holds").add_argument
    add("file", metavar="FILE")
    add("good", metavar="GOOD", help="a revision on which it holds")
    add("bad", metavar="BAD", help="a later one on which it does not")
    add_timeout_option(add)

    add = command("record", "run a program, and write its calls on handles as traces").add_argument
    add("-o", "--output", required=True, metavar="FILE")
    add("program", nargs="+", metavar="COMMAND", help="after --, the program and its arguments")

    add = command("generate", "print traces with their due outcomes, as test vectors").add_argument
    add("spec", metavar="SPEC")
    add_depth_option(add)

    add = command("verify", "prove or refute each law over all states in scope").add_argument
    add("spec", metavar="SPEC")
    add_search_options(add)

    add = command("identify", "name the specifications that something matches").add_argument
    add("subject", metavar="TARGET_OR_FILE")
    add_search_options(add)

    add = command("export", "print a trace as a standalone test").add_argument
    add("file", metavar="FILE")
    add("--to", required=True, choices=("pytest", "cpp"))
    add("--against", metavar="SPEC", help="take the expected outcomes from this specification")
    add("--impl", metavar="TARGET", help="what the test runs on")

    add = command("show", "print a specification as a table or diagram").add_argument
    add("spec", metavar="SPEC")
    add("newer", nargs="?", metavar="NEWER", help="a second SPEC, whose changes are marked")
    add("--format", choices=("table", "markdown", "mermaid", "dot"), default="table")

    command("list", "list the built-in specifications and implementations")

    add = command("init", "write a working implementation and adapter to edit").add_argument
    add("language", choices=("python", "cpp"))
    add("folder", metavar="DIR")
    return parser
