"""Running the product as a user does."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
RECORDINGS = ROOT / "tests" / "recordings"
#: The specifications of which there is a recording of the real C++.
RECORDED = sorted(path.stem for path in RECORDINGS.glob("*.trace"))


def handlecheck(*words, cwd=None, **options):
    command = [sys.executable, "-P", "-m", "handlecheck", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=600, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert "PYTHONDEVMODE" not in done.stderr, done.stderr
    return done
