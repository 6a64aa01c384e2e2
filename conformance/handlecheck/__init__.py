"""Conformance checks for tensor memory handles."""

import os


def assert_no_unaccepted_changes(
    old: str, new: str, accept: str | os.PathLike[str] | None = None, objects: int = 2
) -> None:
    """`handlecheck diff OLD NEW --accept FILE`, for a test of your own."""
    __tracebackhide__ = True
    from pathlib import Path

    from handlecheck.diff.run import run_diff
    from handlecheck.options import Options
    from handlecheck.report.text import changes_text

    run = run_diff(old, new, Options(objects=objects), Path(accept) if accept else None)
    if run.failed:
        raise AssertionError("\n".join([changes_text(run), *run.complaints]))
