"""The file of intended differences. See `docs/gating.md` for its format."""

import codecs
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from handlecheck.engine.finding import Finding, Signature, failing_alike, signature_of
from handlecheck.engine.replayer import Replayer
from handlecheck.model.anchors import anchored
from handlecheck.model.failure import LAW, MISUSE_MARK, Failure, kind_of, symptom_of
from handlecheck.model.places import read_place
from handlecheck.storage import write_atomically
from handlespec import InputError, Spec
from handlespec.core.calls import Call, Op
from handlespec.core.errors import located
from handlespec.core.family import Family
from handlespec.core.outcomes import UNSUPPORTED, read_outcome
from handlespec.core.traces import Line, TraceBuilder, numbered_lines

_HEADER = """\
# Intended differences, for handlecheck's --accept. Each entry is a short trace whose last line
# reads `call -> before => after`; `a|b` means that it happens with either. Comments are yours.
"""
_UNREACHED = "\n# These rows lie behind the deviations above, so nothing checks them.\n"


@dataclass
class Entry:
    name: str
    place: str
    first_line: int
    last_line: int
    #: For each call: the one in the witness, then the others that the entry allows.
    alternatives: list[list[Call]]
    before: str = ""
    after: str = ""
    #: None until it has been tried.
    happens: bool | None = None

    @property
    def signature(self) -> Signature:
        symptom = symptom_of(self.alternatives[-1][0].op, self.before, self.after)
        return signature_of(symptom, self.alternatives)

    def still_happens(self, replayer: Replayer) -> bool:
        for failure in replayer.failures(self._calls):
            if len(failure.calls) == len(self._calls) and self._describes(failure):
                return all(
                    {each for each in others if _is_offered(each, replayer)}
                    <= set(failing_alike(replayer, failure, at, others))
                    for at, (_, *others) in enumerate(self.alternatives)
                )
        if replayer.oracle.is_diff:
            return False
        # A diff tells more apart than a conformance run, whose gate may use the same file.
        if "undefined" in (self.before, self.after):
            return True
        both_own = all(read_place(each) for each in (self.before, self.after))
        marked = self.before.removesuffix(MISUSE_MARK) == self.after.removesuffix(MISUSE_MARK)
        seen = self._last_outcomes(replayer)
        return (both_own or marked) and seen == [self.after.removesuffix(MISUSE_MARK)]

    def is_finished(self, replayer: Replayer) -> bool:
        """Both sides of a diff have the change, as they do once it has been merged."""
        seen = self._last_outcomes(replayer)
        if not seen:
            return self.after in ("undefined", UNSUPPORTED)
        unchanged = not any(
            len(f.calls) == len(self._calls) for f in replayer.failures(self._calls)
        )
        return unchanged and set(map(self._essence, seen)) == {self._essence(self.after)}

    @property
    def _calls(self) -> list[Call]:
        return [line[0] for line in self.alternatives]

    def _last_outcomes(self, replayer: Replayer) -> list[str]:
        planned = replayer.oracle.with_misuse().plan(self._calls, False)
        ((plan, replies),) = replayer.run([planned])
        sides = replayer.oracle.outcomes(plan, replies)
        return [outcomes[-1] for outcomes in sides if len(outcomes) >= len(self._calls)]

    def _essence(self, outcome: str) -> str:
        op, plain = self._calls[-1].op, outcome.removesuffix(MISUSE_MARK)
        return kind_of(op, plain) if op.result.kind in ("address", "bytes") else plain

    def _describes(self, failure: Failure) -> bool:
        seen = failure.expected[-1], failure.lines[-1].outcome or ""
        return list(map(self._essence, seen)) == list(map(self._essence, (self.before, self.after)))

    @property
    def complaint(self) -> str:
        return f"{self.place}: {self.name} no longer happens as written; remove or rewrite it"


def _is_offered(call: Call, replayer: Replayer) -> bool:
    offers = [target.offer for target in replayer.oracle.targets]
    return replayer.oracle.asks(call) and all(offer.answers_for(call) for offer in offers)


@dataclass
class AcceptFile:
    entries: list[Entry] = field(default_factory=list)
    #: Rows that the deviations keep a search from, each with the number of its line.
    unreached: dict[str, int] = field(default_factory=dict)


def read_accept_file(path: Path, guide: Spec, family: Family) -> AcceptFile:
    file = AcceptFile()
    entries, builder = file.entries, TraceBuilder("")
    for number, text in numbered_lines(path):
        keyword, *name = text.split()
        if keyword.lower() == "change":
            entries.append(Entry(" ".join(name), f"{path}:{number}", number, number, []))
            builder = TraceBuilder("")
            continue
        if keyword.lower() == "unreached" and not (entries and not entries[-1].after):
            file.unreached.update(dict.fromkeys(map(str.lower, name), number))
            continue
        with located(f"{path}:{number}"):
            if not entries or entries[-1].after:
                raise InputError("an entry starts with a line 'change NAME'")
            entry = entries[-1]
            written, _, outcomes = text.partition("->")
            entry.alternatives.append(calls := _read_alternatives(written, family))
            builder.add(calls[0], None, number)
            entry.last_line = number
            if "=>" in outcomes:
                before, _, after = outcomes.partition("=>")
                entry.before, entry.after = (_read_side(calls[0].op, s) for s in (before, after))
    for entry in entries:
        if not entry.after:
            raise InputError(f"{entry.place}: the entry must end with 'call -> before => after'")
        calls = anchored([Line(line[0]) for line in entry.alternatives], guide)
        for line, call in zip(entry.alternatives, calls, strict=True):
            line[0] = call
    return file


def _read_alternatives(written: str, family: Family) -> list[Call]:
    choices = []
    for word in written.split():
        key, equals, values = word.rpartition("=")
        choices.append([f"{key}{equals}{value}" for value in values.split("|")])
    first = [words[0] for words in choices]
    others = (
        [*first[:at], word, *first[at + 1 :]]
        for at, words in enumerate(choices)
        for word in words[1:]
    )
    return [family.call(" ".join(words)) for words in (first, *others)]


def _read_side(op: Op, written: str) -> str:
    text = " ".join(written.split())
    if text.lower() in ("undefined", "skipped") or text.lower().startswith(LAW):
        return text.lower()
    if text.lower().endswith(MISUSE_MARK):
        return read_outcome(op, text[: -len(MISUSE_MARK)]) + MISUSE_MARK
    return read_outcome(op, text)


def _write_alternatives(calls: list[Call]) -> str:
    words = [calls[0].op.name]
    for param in calls[0].op.params:
        values = list(dict.fromkeys(call.args[param.name] for call in calls))
        if values != [param.default]:
            word = "|".join(map(param.type.write, values))
            words.append(f"{param.name}={word}" if param.keyed else word)
    return " ".join(words)


def _entry_text(finding: Finding, family: Family) -> str:
    lines = list(map(_write_alternatives, finding.every_call(family)))
    lines[-1] += f" -> {finding.expected[-1]} => {finding.actual[-1]}"
    effect = f"{finding.effect}: " if finding.effect else ""
    body = "".join(f"    {line}\n" for line in lines)
    return f"\n# {effect}{finding.title}\nchange {finding.name}\n{body}"


def update_file(
    path: Path, family: Family, gone: Iterable[Entry], new: Iterable[Finding], rows: Iterable[str]
) -> None:
    """Adds findings and unreached rows, and comments out what has gone. A user's words all stay."""
    text = path.read_bytes() if path.is_file() else _HEADER.encode()
    lines = text.splitlines(keepends=True)
    for entry in gone:
        for at in range(entry.first_line - 1, entry.last_line):
            lines[at] = b"# gone: " + lines[at].removeprefix(codecs.BOM_UTF8)
    if lines and not lines[-1].endswith((b"\n", b"\r")):
        lines.append(b"\n")
    lines += (_entry_text(finding, family).encode() for finding in new)
    if unreached := "".join(f"unreached {row}\n" for row in rows):
        lines.append(f"{_UNREACHED}{unreached}".encode())
    write_atomically(path, b"".join(lines))
