"""Finding the specification that a command names."""

import runpy
import sys
import traceback
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from handlespec import InputError, Spec, built_in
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
    return specs[variable]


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
