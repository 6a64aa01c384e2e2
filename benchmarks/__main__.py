"""`python -m benchmarks [PART...]`, from the top of the checkout. Prints Markdown."""

from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

from .measure import machine

_USUAL = ("peers", "corpus", "rate", "deep", "diff", "commands")
_PARTS = (*_USUAL, "mutation")
_FAULTS = Path(__file__).with_name("faults")


def main() -> None:
    parser = ArgumentParser("python -m benchmarks", description="Measures handlecheck.")
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"{', '.join(_PARTS)} (default: all but mutation)")
    effort = parser.add_mutually_exclusive_group().add_argument
    effort("--sample", action="store_true", help="a little of each part, to see that it works")
    effort("--full", action="store_true", help="more seeds, a longer cap and every target")
    add("--only", default="", metavar="TEXT", help="the faults, commands or mutants with this text")
    add("--faults", type=Path, default=_FAULTS, metavar="FOLDER", help="the set that peers runs")
    add("--seed", type=int, default=1, help="for peers")
    add("--results", type=Path, metavar="FILE", help="where mutation keeps, and resumes, its work")
    given = parser.parse_args()
    if unknown := [part for part in given.parts if part not in _PARTS]:
        parser.error(f"no part {unknown[0]!r}; choose from {', '.join(_PARTS)}")
    print(machine(), flush=True)
    for part in given.parts or _USUAL:
        import_module(f".{part}", __package__).run(given)


if __name__ == "__main__":
    main()
