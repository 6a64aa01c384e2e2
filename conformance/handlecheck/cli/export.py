"""`handlecheck export`."""

from argparse import Namespace
from pathlib import Path

from handlecheck.cli import AGREES
from handlecheck.export.cpp import as_cpp
from handlecheck.export.plan import plan
from handlecheck.export.python import as_pytest
from handlecheck.export.source import read_source
from handlecheck.specs import load_spec
from handlecheck.targets.schemes import SCHEMES, is_target
from handlespec import InputError
from handlespec.core.errors import unknown


def run(given: Namespace) -> int:
    against = load_spec(given.against) if given.against else None
    if given.impl and not is_target(given.impl):
        raise unknown("target", given.impl, (f"{scheme}:..." for scheme in SCHEMES))
    source = read_source(Path(given.file), against, given.impl)
    # A test runs or loads its target, so only the user names one, and never the file.
    target = given.impl or ""
    try:
        cases = plan(source, against)
        if given.to == "cpp":
            text = as_cpp(cases, source.family.name, target)
        else:
            text = as_pytest(cases, target)
    except InputError as error:
        raise InputError(f"{source.path}:{error}") from None
    print(text, end="")
    return AGREES
