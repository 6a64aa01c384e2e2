"""`handlecheck test`: the suite under pytest, whatever configuration the current folder has."""

from pathlib import Path

import pytest

from handlecheck.cli import COULD_NOT_CHECK

CONFIGURATION = Path(__file__).parent.parent / "suite" / "standalone.ini"


def run(words: list[str]) -> int:
    status = pytest.main(["-c", str(CONFIGURATION), "--rootdir", str(Path.cwd()), *words])
    return min(int(status), COULD_NOT_CHECK)
