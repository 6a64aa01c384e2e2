"""Bisection over a history that has merges, and commits that cannot be tried."""

from collections.abc import Callable
from itertools import pairwise

from handlecheck.project.git import Repository


def first_bad_commit(
    repository: Repository, goods: list[str], bad: str, is_good: Callable[[str], bool | None]
) -> list[str]:
    """The commit, or all that it may be, newest first. `is_good` gives None to skip one.

    `git bisect` would keep its state in the user's repository.
    """
    goods, skipped = list(goods), set[str]()
    while True:
        suspects = repository.between(goods, bad)
        # Broken commits come in runs, so try the middle of the longest stretch without one.
        tried = [0, *(at for at, commit in enumerate(suspects) if commit in skipped), len(suspects)]
        start, stop = max(pairwise(tried), key=lambda stretch: stretch[1] - stretch[0])
        if stop - start < 2:
            return suspects
        commit = suspects[(start + stop) // 2]
        if (verdict := is_good(commit)) is None:
            skipped.add(commit)
        elif verdict:
            goods.append(commit)
        else:
            bad = commit
