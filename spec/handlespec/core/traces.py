"""Reading and writing `.trace` files."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple, TextIO

from handlespec.core import limits
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.errors import InputError
from handlespec.core.errors import located as located
from handlespec.core.family import Family
from handlespec.core.outcomes import FATAL, OK, OUT_OF_MEMORY, read_outcome

# A law, or an undefined call, leaves no one outcome to put in its place.
_CORRECTION = re.compile(r"->[^#]*#\s*expected:\s*+(?:law .*|undefined.*|(.*))", re.IGNORECASE)


class Line(NamedTuple):
    call: Call
    outcome: str | None = None
    number: int = 0


class Trace(NamedTuple):
    name: str
    lines: list[Line]

    @property
    def calls(self) -> list[Call]:
        return [line.call for line in self.lines]

    def __str__(self) -> str:
        calls = (
            f"{call} -> {outcome}" if outcome else call.text for call, outcome, _ in self.lines
        )
        return "\n".join([f"trace {self.name}", *calls, ""])


@contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    try:
        # A comment may be in any encoding; elsewhere, a replaced byte is an error on its line.
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def numbered_lines(path: Path, corrected: bool = False) -> Iterator[tuple[int, str]]:
    """The lines of a user's file that say something, without their comments.

    If `corrected`, the outcome in a comment `# expected: ...` replaces the one on its line.
    """
    with opened(path) as file:
        lines = iter(partial(file.readline, limits.LINE_BYTES + 1), "")
        yield from without_comments(enumerate(lines, 1), path, corrected)


def without_comments(
    lines: Iterable[tuple[int, str]], path: Path, corrected: bool = False
) -> Iterator[tuple[int, str]]:
    for number, line in lines:
        if len(line) > limits.LINE_BYTES and len(line.removesuffix("\n")) > limits.LINE_BYTES:
            limit = f"the limit of {limits.LINE_BYTES} characters"
            raise InputError(f"{path}:{number}: the line is over {limit}")
        if corrected:
            line = _CORRECTION.sub(lambda found: f"-> {found[1]}" if found[1] else "", line)
        text = line.partition("#")[0].strip()
        if "\0" in line or "\N{REPLACEMENT CHARACTER}" in text:
            raise InputError(f"{path}:{number}: not UTF-8 text; save the file as UTF-8")
        if text:
            yield number, text


def read_traces(path: Path, family: Family, corrected: bool = False) -> Iterator[Trace]:
    """The traces of a file, one at a time, so that its length costs no memory."""
    return parse_traces(numbered_lines(path, corrected), family, path)


def scenarios_of(family: Family) -> list[Trace]:
    return list(read_traces(family.scenarios, family)) if family.scenarios else []


def starts_trace(text: str) -> bool:
    return text[:5].lower() == "trace" and not text[5:6].strip()


def parse_traces(lines: Iterable[tuple[int, str]], family: Family, path: Path) -> Iterator[Trace]:
    def read_line(text: str) -> tuple[Call, str | None]:
        written, arrow, outcome = text.partition("->")
        call = family.call(written)
        return call, read_outcome(call.op, outcome) if arrow else None

    remembered = lru_cache(maxsize=1 << 16)(read_line)
    builder = TraceBuilder(path.stem)
    for number, text in lines:
        if text[0] in "tT" and starts_trace(text):
            if builder.trace.lines:
                yield builder.trace
            builder = TraceBuilder(" ".join(text[5:].split()) or f"{path.stem}-{number}")
            continue
        try:
            builder.add(*(remembered if len(text) < 400 else read_line)(text), number)
        except InputError as error:
            raise InputError(f"{path}:{number}: {error}") from None
    if builder.trace.lines:
        yield builder.trace


class TraceBuilder:
    """Refuses a line that cannot follow the ones before it."""

    def __init__(self, name: str) -> None:
        self.trace = Trace(name, [])
        #: Whether each object is known to have been made.
        self._names: dict[str, bool] = {}
        self._over = self._out_of_memory = False

    def add(self, call: Call, outcome: str | None, number: int) -> None:
        if self._over:
            last = self.trace.lines[-1].number
            raise InputError(f"the trace ended on line {last}; start another with 'trace NAME'")
        if self._out_of_memory and call is not END:
            raise InputError(f"only 'end' may follow the outcome {OUT_OF_MEMORY}")
        self._out_of_memory = outcome == OUT_OF_MEMORY
        names = self._names
        for name in call.mentions if call.shown_block else call.names:
            if name not in names and name != call.made:
                made = ", ".join(list(names)[:20]) or "none"
                raise InputError(f"no object {name!r} has been made; choices: {made}")
        if call.made:
            if names.get(call.made):
                raise InputError(f"the name {call.made!r} is taken; each object needs its own")
            names[call.made] = outcome in (OK, None)
            if len(names) > limits.OBJECTS_IN_TRACE:
                raise InputError(f"over the limit of {limits.OBJECTS_IN_TRACE} objects in a trace")
        self.trace.lines.append(Line(call, outcome, number))
        self._over = call is END or (outcome is not None and outcome.startswith(FATAL))
