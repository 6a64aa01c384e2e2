"""A file to export: its family, its traces, and what its comments say."""

import re
from pathlib import Path
from typing import NamedTuple

from handlecheck.families import families_in
from handlecheck.targets.target import Target
from handlespec import InputError, Spec
from handlespec.catalog import SPEC_NAMES, built_in
from handlespec.core.family import Family
from handlespec.core.traces import Trace, read_traces

_FOUND_ON = re.compile(r"^#\s*found on:[ \t]*(\S.*)", re.MULTILINE)
_EXPECTED = re.compile(r"[^#]*\w[^#]*#\s*expected:\s*(.*)", re.IGNORECASE)


class Source(NamedTuple):
    path: Path
    family: Family
    #: Each trace as it is written, and with its `# expected:` comments applied.
    traces: list[tuple[Trace, Trace]]
    #: The text of those comments, by line number.
    expected: dict[int, str]


def read_source(path: Path, spec: Spec | None, target: str | None) -> Source:
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    found_on = _FOUND_ON.search(text)
    hint = target or (found_on[1].strip() if found_on else "")
    family = spec.family if spec else _built_in_family(path, hint)
    try:
        written = list(read_traces(path, family))
    except InputError:
        if spec or not target:
            raise
        # The calls may be of the user's own operations, which the target can say where to find.
        with Target(target) as started:
            family = started.offer.family
        written = list(read_traces(path, family))
    if not written:
        raise InputError(f"{path}: there is no call to export")
    comments = enumerate(map(_EXPECTED.match, text.split("\n")), 1)
    expected = {number: found[1].strip() for number, found in comments if found}
    # A specification's outcomes replace the comments, so those need not be readable.
    corrected = read_traces(path, family, corrected=True) if expected and not spec else written
    return Source(path, family, list(zip(written, corrected, strict=True)), expected)


def _built_in_family(path: Path, hint: str) -> Family:
    """`hint` may come from a comment in the file, so it is only looked up, and never started."""
    if (name := hint.removeprefix("ctypes:")) in SPEC_NAMES:
        return built_in(name).family
    return families_in(path)[0]
