"""`handlecheck list`."""

from argparse import Namespace

from handlecheck.cli import AGREES
from handlecheck.report.text import wrap
from handlespec.catalog import FAMILY_NAMES, specs_of


def run(given: Namespace) -> int:
    for family in FAMILY_NAMES:
        print(f"family {family}")
        for spec in specs_of(family):
            print(wrap(f"{spec.name:17}{spec.summary}", 2, 17))
    print("Each is a SPEC, and has an implementation: the TARGET ctypes:NAME.")
    return AGREES
