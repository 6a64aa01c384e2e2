"""`handlecheck record`."""

import os
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from handlecheck.record.program import build_recorder, end_as, run_recorded
from handlecheck.record.recording import Recording
from handlecheck.report.text import plural, wrap
from handlecheck.storage import write_atomically
from handlespec import InputError


def run(given: Namespace) -> int:
    output = Path(given.output)
    _check_writable(output)
    recorder = build_recorder()
    with tempfile.TemporaryDirectory(prefix="handlecheck-") as folder:
        logs = Path(folder, "logs")
        logs.mkdir()
        status = run_recorded(given.program, recorder, logs)
        recording = Recording(logs, status)
    if not recording.calls:
        raise InputError(recording.why_empty())
    write_atomically(output, recording.text())
    counts = f"{plural(recording.calls, 'call')} in {plural(len(recording.traces), 'trace')}"
    print(f"handlecheck: recorded {counts} to {output}", file=sys.stderr)
    for gap in recording.gaps():
        print(wrap(f"not seen: {gap}", 2, 10), file=sys.stderr)
    return end_as(status)


def _check_writable(output: Path) -> None:
    """Before the program runs, since that may take long or be hard to repeat."""
    nearest = next(path for path in (output, *output.absolute().parents) if path.exists())
    if nearest.is_dir() == (nearest == output) or not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write {output}; give -o a file in a folder that you can write to")
