"""What a command found, in a form that every kind of report is made from."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from handlecheck.engine.finding import Finding


@dataclass
class Run:
    """One implementation against one specification, or one diff, or one verification."""

    title: str
    family: str
    #: As a command names it. In a diff, NEW's. Empty for the laws.
    spec: str = ""
    #: Column headings for `Finding.expected` and `Finding.actual`.
    sides: tuple[str, str] = ("expected", "actual")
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
    #: What could not be tried or seen, which a pass therefore says nothing about.
    unchecked: list[str] = field(default_factory=list)
    #: What a pass needs and did not happen. With no finding, the verdict is "could not check".
    gaps: list[str] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return bool(self.complaints) or not all(finding.accepted for finding in self.findings)

    @property
    def rows_missed(self) -> list[str]:
        return [row for row in self.rows_wanted if row not in self.rows_reached]

    def groups(self) -> list[tuple[Finding, list[Finding]]]:
        """Each finding that follows from no other, with those that follow from it."""
        causes = (finding for finding in self.findings if not finding.cause)
        return [(c, [f for f in self.findings if f.cause == c.name]) for c in causes]

    def absorb(self, part: "Run") -> None:
        """Adds one test's share. Of findings with one name, the shortest heads the others."""
        self.calls += part.calls
        self.checked += part.checked
        self.coverage += part.coverage
        self.complaints += part.complaints
        self.notes = list(dict.fromkeys(self.notes + part.notes))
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
        if any(run.failed for run in self.runs):
            return "differs"
        return (
            "could not check" if self.trouble or not any(r.calls for r in self.runs) else "agrees"
        )
