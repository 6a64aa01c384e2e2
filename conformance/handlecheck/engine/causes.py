"""Sorting findings by cause: one operation that answers otherwise, or leaves memory otherwise."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

from handlecheck.engine.finding import Finding, Signature
from handlecheck.engine.replayer import Replayer
from handlecheck.model.failure import LAW, MISUSE_MARK, Failure, Symptom
from handlespec.core.caller import COMMON_OPS, END
from handlespec.core.calls import Effect
from handlespec.core.family import Family
from handlespec.core.outcomes import (
    ERROR,
    FALSE,
    LEAK,
    NULL,
    OUT_OF_MEMORY,
    TRUE,
    UNSUPPORTED,
    is_failure,
)

BREAKS, ALLOWED, CHANGED = "breaks callers", "now allowed", "changed"
UNDEFINED = "undefined"


def probe_behind(replayer: Replayer, failure: Failure) -> Failure | None:
    """Where data is elsewhere, of course calls on it differ: the probe says it all."""
    *before, last = failure.calls
    probes = replayer.oracle.guides[0].probes_of(last.subject)
    if not last.op.access or last in probes or failure.symptom.expected.startswith(LAW):
        return None
    for probe in probes:
        for sign in replayer.failures([*before, probe]) if probe.op.access else ():
            sides = zip(sign.symptom[1:3], failure.symptom[1:3], strict=True)
            if len(sign.calls) == len(failure.calls) and all(_follows(*side) for side in sides):
                return sign
    if failure.symptom.expected != failure.symptom.actual or len(before) > 200:
        return None
    # Other bytes: an earlier copy may have gone elsewhere.
    signs = replayer.failures(before, probing=True)
    return next((sign for sign in signs if _shows_a_move(sign)), None)


def _follows(probe: str, access: str) -> bool:
    """Whether a call on data went as one would expect from where the data is."""
    return access == UNDEFINED or probe == NULL or is_failure(probe) == is_failure(access)


def _shows_a_move(sign: Failure) -> bool:
    _, expected, actual, why = sign.symptom
    places = [kind.partition(",")[0] for kind in (expected, actual)]
    is_somewhere = any(place.endswith(("memory", "buffer")) for place in places)
    return is_somewhere and (places[0] != places[1] or expected == actual or bool(why))


def culprit_of(failure: Failure) -> str:
    """Findings with the same culprit are shown as one."""
    *before, last = failure.calls
    if last is END or not last.op.access:
        return last.op.name
    if UNDEFINED in failure.symptom:
        return kind_of_change(failure)
    is_probe = last.op.effect is Effect.QUERY
    for call in reversed(before):
        if call.op.effect is Effect.WRITE and not is_probe:
            break
        if call.op.effect is Effect.CHANGE and call.op not in COMMON_OPS:
            if is_probe or any(each.op.effect is Effect.WRITE for each in before):
                return f"after {call.op.name}"
            break
    return last.op.name if is_probe else "bytes"


def kind_of_change(failure: Failure) -> str:
    """The symptom, apart from the words after an address unless only those differ."""
    op, expected, actual, why = failure.symptom
    if UNDEFINED in (expected, actual):
        # Whichever call it is that would look at, say, a dead region.
        side = "old" if expected == UNDEFINED else "new"
        return f"{UNDEFINED} on the {side} side: {failure.rule.rpartition(' when ')[2]}"
    plain = expected.partition(",")[0], actual.partition(",")[0]
    return "; ".join([op, *(plain if plain[0] != plain[1] else (expected, actual)), why])


def effect_of(symptom: Symptom) -> str:
    def standing(kind: str) -> int:
        """Higher is better for a caller."""
        if kind == OUT_OF_MEMORY:
            return 1
        if is_failure(kind) or kind.endswith(MISUSE_MARK) or kind in (UNDEFINED, UNSUPPORTED):
            return 0
        refused = kind in (ERROR, LEAK, NULL, "wild") or (kind == FALSE and TRUE in symptom)
        return 1 if refused or "," in kind else 2

    before, after = standing(symptom.expected), standing(symptom.actual)
    if before != after:
        return BREAKS if before > after else ALLOWED
    if symptom.actual.startswith(("crash", "fault")) and symptom.expected.startswith("throws"):
        return CHANGED if symptom.expected.endswith(MISUSE_MARK) else BREAKS
    moved = any(data in symptom.expected for data in ("memory", "buffer", "bytes"))
    return BREAKS if moved and before == 2 else CHANGED


def grouped(findings: Iterable[Finding], family: Family) -> list[Finding]:
    """For each cause its plainest finding, followed by its other forms and its consequences."""
    groups: dict[str, list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: plainness(finding, family)):
        groups.setdefault(finding.culprit, []).append(finding)
    result: list[Finding] = []
    names: set[str] = set()
    for members in sorted(groups.values(), key=lambda each: (len(each[0].calls), each[0].calls)):
        head = ""
        for finding in _distinct(members, family):
            name, count = finding.name, 1
            while name in names:
                name = f"{finding.name}-{(count := count + 1)}"
            names.add(name)
            result.append(replace(finding, name=name, cause=head))
            head = head or name
    return result


def plainness(finding: Finding, family: Family) -> tuple[object, ...]:
    """Lower for the witness that an ordinary, dutiful caller would write."""
    calls = list(map(family.call, finding.calls))
    left_out = sum(None in call.args.values() for call in calls if call.made)
    oddities = _oddities(finding)
    return finding.follows, oddities, len(calls), not calls[-1].op.access, left_out, finding.calls


def _oddities(finding: Finding) -> int:
    """Null for an address, and a buffer that is too small or has been dropped."""
    nulls = sum("null" in call.split() for call in finding.calls)
    outcomes = finding.expected[-1], finding.actual[-1]
    return nulls + sum(len(each.split()) > 1 and each[1:2].isdigit() for each in outcomes)


def _distinct(members: list[Finding], family: Family) -> list[Finding]:
    """Without those that another covers and, in a diff, with one minor change of each kind."""
    kept: list[tuple[Signature, Finding]] = []
    kinds: set[Hashable] = set()
    for finding in members:
        way = frozenset(call.split()[0] for call in finding.calls[:-1]) - {"drop"}
        kind = finding.kind, None if finding.follows else way
        minor = finding.follows or _oddities(finding) or finding.kind.startswith(UNDEFINED)
        if finding.effect and minor and kind in kinds:
            continue
        kinds.add(kind)
        signature = finding.signature(family)
        if not any(other.covers(signature) and f.accepted <= finding.accepted for other, f in kept):
            kept.append((signature, finding))
    return [finding for _, finding in kept]
