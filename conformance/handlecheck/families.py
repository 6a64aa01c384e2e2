"""Which family a file of traces is of, going by its calls."""

from pathlib import Path

from handlespec import InputError
from handlespec.catalog import FAMILY_NAMES, family_named
from handlespec.core.family import Family
from handlespec.core.traces import numbered_lines


def families_in(path: Path) -> list[Family]:
    """Those that have all the calls of a file. It is read only as far as it takes to tell."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError(f"{path}: a pipe cannot be read twice; save it as a file")
    families = [family_named(name) for name in FAMILY_NAMES]
    for _, text in numbered_lines(path):
        if text.split()[0].lower() != "trace":
            fitting = [family for family in families if _reads(family, text.partition("->")[0])]
            # With none left, reading the file for the likeliest family says what is wrong.
            if len(fitting) < 2:
                return fitting or [f for f in families if text.split()[0] in f.ops] or families
            families = fitting
    return families


def _reads(family: Family, text: str) -> bool:
    try:
        return bool(family.call(text))
    except InputError:
        return False
