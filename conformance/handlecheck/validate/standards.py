"""What recorded traces are held to: one specification, or the laws."""

from collections.abc import Iterator
from typing import Protocol

from handlecheck.engine.finding import Finding
from handlecheck.model.recording import validate
from handlecheck.report.text import CALLERS_FAULT, outcomes_text
from handlespec import Spec
from handlespec.core.family import Family
from handlespec.core.traces import Trace
lazy from handlecheck.validate.laws import Audit


class Standard(Protocol):
    def describe_fault(self, trace: Trace) -> list[str]:
        """The first one, if there is any, beginning with the number of its line."""

    def notes(self) -> Iterator[str]:
        """What the traces so far have left unchecked."""


class Specified:
    def __init__(self, spec: Spec, observes_heap: bool = True) -> None:
        self._spec, self._observes_heap = spec, observes_heap

    def describe_fault(self, trace: Trace) -> list[str]:
        if not (disagreement := validate(self._spec, trace.lines, self._observes_heap)):
            return []
        failure = disagreement.failure
        call, seen, number = failure.lines[-1]
        both = f"expected {failure.expected[-1]}, recorded {seen or 'nothing'}"
        lines = [f"{number}: {call}: {both}", *outcomes_text(Finding.of(failure, []))[2:]]
        if disagreement.callers_fault:
            kind = "undefined" if failure.expected[-1] == "undefined" else "misuse"
            lines[0] += f": {CALLERS_FAULT}"
            lines.append(f"  this call is {kind}, so it is blamed on the caller")
        return lines

    def notes(self) -> Iterator[str]:
        return iter(())


class Laws:
    """Traces whose names end in `backend=ID` are of that backend, which makes its own choices."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self._audits: dict[str, Audit] = {}

    def describe_fault(self, trace: Trace) -> list[str]:
        backend = trace.name.partition("backend=")[2]
        if backend not in self._audits:
            self._audits[backend] = Audit(self._family)
        return self._audits[backend].describe_fault(trace)

    def notes(self) -> Iterator[str]:
        for backend, audit in self._audits.items():
            which = f"{backend or 'other traces'}: " if len(self._audits) > 1 else ""
            yield from (which + note for note in audit.notes())
