"""What a command found, in a form that every kind of report is made from."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from handlecheck.engine.finding import Finding

AGREES, DIFFERS, COULD_NOT_CHECK = "agrees", "differs", "could not check"
_STATUS = {AGREES: 0, DIFFERS: 1, COULD_NOT_CHECK: 2}
_SIDES_OF_A_TEST = ("expected", "actual")

#: A finding, and those of the same cause.
Group = tuple[Finding, list[Finding]]


@dataclass
class Run:
    """One implementation against one specification, or one diff, or one verification."""

    title: str
    family: str
    #: As a command names it. In a diff, NEW's. Empty for the laws.
    spec: str = ""
    #: Column headings for `Finding.expected` and `Finding.actual`.
    sides: tuple[str, str] = _SIDES_OF_A_TEST
    #: Outcomes compared, and the calls among them that were not probes.
    calls: int = 0
    checked: int = 0
    findings: list[Finding] = field(default_factory=list)
    #: Exactly what was searched.
    coverage: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    rows_reached: list[str] = field(default_factory=list)
    #: Rows that the search was allowed to reach.
    rows_wanted: list[str] = field(default_factory=list)
    #: What fails the run apart from findings, such as an accepted change that has gone.
    complaints: list[str] = field(default_factory=list)
    #: What the user asked about, which is shown whatever the verdict.
    remarks: list[str] = field(default_factory=list)
    #: What could not be tried or seen, which a pass therefore says nothing about.
    unchecked: list[str] = field(default_factory=list)
    #: What a pass needs and did not happen. With no finding, the verdict is "could not check".
    gaps: list[str] = field(default_factory=list)
    #: For each of the user's files, the numbers of the lines that "ran" and that were "missed".
    source_lines: dict[str, dict[str, list[int]]] = field(default_factory=dict)

    @property
    def is_diff(self) -> bool:
        return tuple(self.sides) != _SIDES_OF_A_TEST

    @property
    def unaccepted(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.accepted]

    @property
    def verdict(self) -> str:
        if self.unaccepted or (self.complaints and not self.gaps):
            return DIFFERS
        return COULD_NOT_CHECK if self.gaps or not self.calls else AGREES

    @property
    def failed(self) -> bool:
        return self.verdict == DIFFERS

    @property
    def rows_missed(self) -> list[str]:
        return [row for row in self.rows_wanted if row not in self.rows_reached]

    def groups(self) -> list[Group]:
        """Each finding that follows from no other, with those that follow from it."""
        causes = (finding for finding in self.findings if not finding.cause)
        return [(c, [f for f in self.findings if f.cause == c.name]) for c in causes]

    def unaccepted_groups(self) -> list[Group]:
        """The same, without those that are accepted."""
        groups = ([f for f in (cause, *more) if not f.accepted] for cause, more in self.groups())
        return [(group[0], group[1:]) for group in groups if group]

    def absorb(self, part: Run) -> None:
        """Adds one test's share. Of findings with one name, the shortest heads the others."""
        self.calls += part.calls
        self.checked += part.checked
        self.coverage += part.coverage
        self.complaints += part.complaints
        self.notes = list(dict.fromkeys(self.notes + part.notes))
        self.unchecked = list(dict.fromkeys(self.unchecked + part.unchecked))
        self.gaps = list(dict.fromkeys(self.gaps + part.gaps))
        self.rows_reached = sorted({*self.rows_reached, *part.rows_reached})
        for finding in part.findings:
            same = [at for at, known in enumerate(self.findings) if known.name == finding.name]
            if not same:
                self.findings.append(finding)
            elif rank(finding) < rank(self.findings[same[0]]):
                self.findings[same[0]] = finding

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(**{**fields, "findings": [Finding(**found) for found in fields["findings"]]})

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def rank(finding: Finding) -> tuple[bool, int]:
    """Of two findings with one name, the lower is the one to show."""
    return finding.accepted, len(finding.calls)


@dataclass
class Report:
    command: str
    runs: list[Run]
    seed: int | None = None
    #: Why the command could not finish, if it could not.
    trouble: str = ""

    @property
    def verdict(self) -> str:
        verdicts = {run.verdict for run in self.runs}
        if DIFFERS in verdicts:
            return DIFFERS
        return AGREES if verdicts == {AGREES} and not self.trouble else COULD_NOT_CHECK

    @property
    def status(self) -> int:
        return _STATUS[COULD_NOT_CHECK if self.trouble else self.verdict]
