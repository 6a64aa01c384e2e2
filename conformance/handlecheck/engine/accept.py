"""The file of intended differences. See `docs/gating.md` for its format."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from handlecheck.engine.finding import Finding, Signature, failing_alike, signature_of
from handlecheck.model.failure import MISUSE_MARK, Failure, Oracle, kind_of, symptom_of
from handlecheck.storage import write_atomically
from handlespec import InputError
from handlespec.core.calls import Call, Op
from handlespec.core.family import Family
from handlespec.core.outcomes import read_bytes, read_outcome, read_place
from handlespec.core.traces import TraceBuilder, located, numbered_lines

_HEADER = """\
# Intended differences, for handlecheck's --accept. Each entry is a short trace whose last line
# reads `call -> before => after`; `a|b` means that it happens with either. Comments are yours.
"""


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

    @property
    def signature(self) -> Signature:
        symptom = symptom_of(self.alternatives[-1][0].op, self.before, self.after)
        return signature_of(symptom, self.alternatives)

    def still_happens(self, oracle: Oracle) -> bool:
        calls = [line[0] for line in self.alternatives]
        return any(
            len(failure.calls) == len(calls)
            and self._describes(failure)
            and all(
                set(failing_alike(oracle, failure, at, others)) == set(others)
                for at, (_, *others) in enumerate(self.alternatives)
            )
            for failure in list(oracle.failures(calls))
        )

    def _describes(self, failure: Failure) -> bool:
        op = failure.calls[-1].op

        def essence(outcome: str) -> str:
            plain = outcome.removesuffix(MISUSE_MARK)
            return kind_of(op, plain) if op.returns in (read_place, read_bytes) else plain

        seen = failure.expected[-1], failure.lines[-1].outcome or ""
        return list(map(essence, seen)) == [essence(self.before), essence(self.after)]

    @property
    def complaint(self) -> str:
        return f"{self.place}: {self.name} no longer happens as written; remove or rewrite it"


def read_entries(path: Path, family: Family) -> list[Entry]:
    entries: list[Entry] = []
    builder = TraceBuilder("")
    for number, text in numbered_lines(path):
        keyword, *name = text.split()
        if keyword.lower() == "change":
            entries.append(Entry(" ".join(name), f"{path}:{number}", number, number, []))
            builder = TraceBuilder("")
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
    return entries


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
    if text.lower() == "undefined" or text.lower().startswith("law "):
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


def update_file(path: Path, family: Family, findings: Iterable[Finding], oracle: Oracle) -> None:
    """Adds what the file lacks and comments out what has gone. A user's own words all stay."""
    entries = read_entries(path, family) if path.exists() else []
    text = path.read_bytes() if path.exists() else _HEADER.encode()
    lines = text.splitlines(keepends=True)
    known = []
    for entry in entries:
        if entry.still_happens(oracle):
            known.append(entry.signature)
            continue
        for at in range(entry.first_line - 1, entry.last_line):
            lines[at] = b"# gone: " + lines[at].removeprefix(b"\xef\xbb\xbf")
    if lines and not lines[-1].endswith((b"\n", b"\r")):
        lines.append(b"\n")
    for finding in findings:
        signature = finding.signature(family)
        if not finding.unstable and not any(entry.covers(signature) for entry in known):
            known.append(signature)
            lines.append(_entry_text(finding, family).encode())
    write_atomically(path, b"".join(lines))
