"""Timing whole commands, and printing tables."""

import hashlib
import os
import platform
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from handlecheck.storage import cache_dir

ROOT = Path(__file__).parents[1]


class CommandFailed(SystemExit):
    pass


@cache
def kept_file(name: str) -> Path:
    """A place in the cache for work that stays good until the product's source changes."""
    folders = (ROOT / folder for folder in ("spec", "impl", "conformance"))
    paths = sorted(path for folder in folders for path in folder.rglob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
    return cache_dir() / "benchmarks" / digest[:16] / name


class Timing(NamedTuple):
    seconds: float
    #: Processor time, of all processes together.
    busy: float
    #: The peak resident size of the largest single process.
    megabytes: float
    output: str
    errors: str


def timed(
    command: Sequence[object], folder: Path, statuses: Sequence[int] = (0,), **environment: str
) -> Timing:
    """A command that ends with any other status did not do the work, so has no time."""
    words = list(map(str, command))
    # GNU time measures the memory, since a child of this process would inherit this one's peak.
    with NamedTemporaryFile("r") as usage:
        start = time.perf_counter()
        done = subprocess.run(
            ["time", "--quiet", "--format=%M %U %S", f"--output={usage.name}", *words],
            cwd=folder, env=os.environ | environment, capture_output=True, text=True,
            errors="replace",
        )  # fmt: skip
        seconds = time.perf_counter() - start
        kilobytes, user, system = map(float, usage.read().split())
    if done.returncode not in statuses:
        last_words = (done.stdout + done.stderr)[-1500:]
        raise CommandFailed(f"{' '.join(words)} ended with status {done.returncode}:\n{last_words}")
    return Timing(seconds, user + system, kilobytes / 1024, done.stdout, done.stderr)


def handlecheck(
    words: Sequence[object],
    folder: Path,
    cache_folder: Path,
    statuses: Sequence[int] = (0,),
    **environment: str,
) -> Timing:
    command = [sys.executable, "-P", "-m", "handlecheck", *words]
    # The path lets a target name the corpus.
    environment |= {"HANDLECHECK_CACHE": str(cache_folder), "PYTHONPATH": str(ROOT)}
    return timed(command, folder, statuses, **environment)


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / max(whole, 1):.1%})"


def figure(value: object) -> str:
    if isinstance(value, float) and value < 100:
        return f"{value:.3g}"
    return f"{value:,.0f}" if isinstance(value, int | float) else str(value)


def table(title: str, heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints each row as it comes, and nothing if there is none."""
    for number, row in enumerate(rows):
        if not number:
            print(f"\n### {title}\n\n| {' | '.join(heads)} |\n|{' --- |' * len(heads)}")
        cells = (figure(value).replace("|", r"\|") for value in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in cpuinfo if line.startswith("model name"))
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    libraries = ", ".join(f"{name} {version(name)}" for name in ("hypothesis", "numpy"))
    return (
        f"{next(models, platform.machine())}, {len(os.sched_getaffinity(0))} cores,"
        f" {memory:.0f} GB, load {os.getloadavg()[0]:.1f} at the start;"
        f" Python {platform.python_version()}, {libraries}"
    )
