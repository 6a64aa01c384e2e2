"""`handlecheck bisect`: the first commit on which a trace's written outcomes no longer hold."""

import sys
from argparse import Namespace
from pathlib import Path

from handlecheck.cli import AGREES
from handlecheck.engine.replay import replay
from handlecheck.progress import clear_progress
from handlecheck.project.config import FILE_NAME, find_project
from handlecheck.project.git import Repository
from handlecheck.project.history import first_bad_commit
from handlecheck.report.text import printable, replay_text
from handlecheck.targets.schemes import built
from handlecheck.targets.target import Target
from handlespec import InputError
from handlespec.core.traces import read_traces

_SHORT_HASH = 12


class _Trial:
    """The file's traces, to be run on one commit after another."""

    def __init__(self, path: Path, timeout: float) -> None:
        self._path, self._timeout = path, timeout
        #: A saved finding has the wrong outcome written, and the right one in a comment.
        self.corrected = False

    def start(self, commit: str) -> Target:
        return Target(f"git:{commit}", self._timeout)

    def difference(self, target: Target) -> str:
        """Empty if the traces hold."""
        has_outcomes = False
        for trace in read_traces(self._path, target.offer.family, self.corrected):
            has_outcomes |= any(line.outcome for line in trace.lines)
            if (result := replay(target, trace.lines, self._path)).differs_at is not None:
                return replay_text(self._path, trace, result)
        if not has_outcomes:
            raise InputError(f"{self._path}: there is no outcome to check; write 'call -> outcome'")
        return ""


def run(given: Namespace) -> int:
    if not (project := find_project()):
        raise InputError(f"there is no {FILE_NAME} here to say how to build a revision")
    if not Path(given.file).is_file():
        raise InputError(f"{given.file}: no such file")
    repository = Repository.around(project.folder)
    good, bad = (repository.commit(name.removeprefix("git:")) for name in (given.good, given.bad))
    trial = _Trial(Path(given.file), given.call_timeout)

    def tell(commit: str, verdict: str) -> None:
        clear_progress()
        subject = printable(repository.subject(commit))[:50]
        print(f"{commit[:_SHORT_HASH]} {verdict:7} {subject}", file=sys.stderr)

    def holds(commit: str) -> bool | None:
        try:
            target = trial.start(commit)
        except InputError:
            tell(commit, "skipped")
            return None
        with target:
            verdict = not trial.difference(target)
        tell(commit, "holds" if verdict else "fails")
        return verdict

    # On another branch, GOOD says nothing of BAD's history until the fork is known to be good.
    goods = list(dict.fromkeys([good, *repository.merge_bases(good, bad)]))
    with built(*(f"git:{commit}" for commit in (*goods, bad))):
        for commit in goods:
            with trial.start(commit) as target:
                if commit == good and trial.difference(target):
                    trial.corrected = True
                if difference := trial.difference(target):
                    where = given.good if commit == good else f"{commit[:_SHORT_HASH]}, the fork"
                    raise InputError(f"the trace fails already on {where}: {difference}")
            tell(commit, "holds")
        with trial.start(bad) as target:
            if not trial.difference(target):
                raise InputError(
                    f"the trace still holds on {given.bad}, so there is no change to find"
                )
        tell(bad, "fails")
    suspects = first_bad_commit(repository, goods, bad, holds)
    lines = [f"{commit} {printable(repository.subject(commit))}" for commit in suspects]
    if len(lines) > 1:
        raise InputError(
            "\n  ".join(["it is one of these, as all but the first do not build:", *lines])
        )
    print(lines[0])
    return AGREES
