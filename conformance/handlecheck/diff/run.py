"""A diff from its two names to its verdict."""

from contextlib import ExitStack
from pathlib import Path

from handlecheck.diff.changes import Changes
from handlecheck.diff.sides import Pair, Side
from handlecheck.engine.accept import read_entries, update_file
from handlecheck.identify import identify_target
from handlecheck.options import Options
from handlecheck.report.model import Run
from handlecheck.specs import load_spec
from handlecheck.targets.schemes import is_target
from handlecheck.targets.target import Target
from handlespec import InputError


def run_diff(
    old: str, new: str, options: Options, accept: Path | None = None, write: Path | None = None
) -> Run:
    with ExitStack() as stack:
        pair = Pair(_side(old, options, stack), _side(new, options, stack), options.misuse)
        family = pair.old.spec.family
        if pair.new.spec.family is not family:
            other = pair.new.spec.family.name
            raise InputError(
                f"{old} is of the {family.name} family, and {new} of the {other} family"
            )
        for known in filter(None, (accept, write if write and write.exists() else None)):
            read_entries(known, family)  # A mistake there should not wait for the search.
        changes = Changes(pair)
        changes.search(options)
        run = Run(f"{old} => {new}", family.name, "" if pair.new.target else new, (old, new))
        run.findings, run.coverage = changes.findings(), changes.scope
        run.calls = run.checked = changes.compared
        if not pair.new.target:
            run.rows_wanted = list(pair.new.spec.rows_to_reach(options.misuse))
            run.rows_reached = sorted(changes.rows)
        run.notes = [
            f"{side.name}: calls were chosen by "
            + ("the caller's duties" if side.unguided else side.spec.name)
            for side in (pair.old, pair.new)
            if side.target
        ]
        if write:
            update_file(write, family, run.findings, pair)
        if path := accept or write:
            _apply(path, pair, run)
        return run


def _apply(path: Path, pair: Pair, run: Run) -> None:
    family, accepted = pair.old.spec.family, []
    for entry in read_entries(path, family):
        if entry.still_happens(pair):
            accepted.append(entry.signature)
        else:
            run.complaints.append(entry.complaint)
    for finding in run.findings:
        finding.accepted = any(entry.covers(finding.signature(family)) for entry in accepted)


def _side(name: str, options: Options, stack: ExitStack) -> Side:
    if not is_target(name):
        return Side(name, load_spec(name))
    target = stack.enter_context(Target(name, options.timeout))
    if target.offer.spec:
        return Side(name, load_spec(target.offer.spec), target)
    identity = identify_target(target, options)
    best = next(iter(identity.matches), identity.nearest)
    return Side(name, best.spec, target, unguided=not identity.matches)
