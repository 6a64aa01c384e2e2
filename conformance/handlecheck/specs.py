"""Finding the specification that a command names."""

import runpy
import sys
import traceback
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from handlespec import Family, InputError, Spec, built_in
from handlespec.catalog import FAMILY_NAMES, package_of
from handlespec.core.errors import unknown

#: In place of a specification: the laws of the family.
LAWS = "laws"


@cache
def load_spec(name: str) -> Spec:
    """A built-in name, `FILE.py:NAME` or `MODULE:NAME`."""
    source, colon, variable = name.rpartition(":")
    if not colon:
        return built_in(name)
    specs = {key: value for key, value in _run(source).items() if isinstance(value, Spec)}
    if variable not in specs:
        raise InputError(f"{source}: {unknown('specification', variable, specs)}")
    family = specs[variable].family
    if family.name in FAMILY_NAMES and not package_of(family):
        remedy = "give yours another name, or add to that one with derive(ops=...)"
        raise InputError(f"{source}: the family {family.name} is built in; {remedy}")
    return specs[variable]


def common_family(one: Family, other: Family) -> Family:
    """Whichever has all the operations of both."""
    if one.includes(other):
        return one
    if other.includes(one):
        return other
    if one.name != other.name:
        raise InputError(
            f"one is of the {one.name} family, and the other of the {other.name} family"
        )
    usages = [{op.usage for op in family.own_ops} for family in (one, other)]
    apart = "; ".join(sorted(usages[0] ^ usages[1]))
    raise InputError(f"the two differ in their operations of the {one.name} family: {apart}")


@cache
def _run(source: str) -> dict[str, Any]:
    is_file = source.endswith(".py")
    if is_file and not Path(source).is_file():
        raise InputError(f"{source}: no such file")
    folder = str(Path(source).resolve().parent if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        return runpy.run_path(source) if is_file else vars(import_module(source))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == source]
        place = f"{source}:{lines[-1]}" if lines else source
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise InputError(f"{place}: {kind}{error}") from None
