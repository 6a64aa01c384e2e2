"""Building a class of a set of faults, and running handlecheck and its two peers on it."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from handlecheck.storage import cache_dir

from .measure import Timing, handlecheck, timed

_CLANG = ("clang++", "-std=c++17", "-O1")
_PEER_BUILDS = {
    "RapidCheck": (*_CLANG, "-fsanitize=address", "rapidcheck.cpp", "-lrapidcheck"),
    "libFuzzer": (*_CLANG, "-fsanitize=address,fuzzer", "fuzz.cpp"),
}
PEERS = tuple(_PEER_BUILDS)
#: As fast as AddressSanitizer goes.
_ASAN = "malloc_context_size=0:quarantine_size_mb=16:symbolize=0:detect_leaks=0"
_ANY_STATUS = range(256)
_MOST_FAULTS = 200


class Outcome(NamedTuple):
    found: bool
    timing: Timing
    checked_calls: int = 0
    #: Of the shortest trace that was reported.
    length: int = 0


def run_handlecheck(
    target: str, seed: int, *options: object, start: Path | None = None, **environment: str
) -> Outcome:
    """A whole command, in a copy of `start`, so with no saved failure and no corpus."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        if start:
            shutil.copytree(start, folder, dirs_exist_ok=True)
        words = ["test", "--impl", target, "--seed", seed, "--report", "report.json", *options]
        timing = handlecheck(words, folder, cache_dir(), (0, 1), **environment)
        report = json.loads((folder / "report.json").read_text())
    lengths = [len(finding["calls"]) for finding in report["findings"]]
    return Outcome(bool(lengths), timing, report["checked_calls"], min(lengths, default=0))


class NativeClass:
    """Built in `folder`, as the project that `init cpp` writes and as each peer."""

    def __init__(self, source: Path, folder: Path) -> None:
        self.name, self._folder = source.name, folder
        handlecheck(["init", "cpp", folder], folder.parent, cache_dir())
        for file in source.glob("*.[ch]pp"):
            shutil.copyfile(file, folder / file.name)
        for build, feedback in (("build", "ON"), ("plain", "OFF")):
            timed(["cmake", "-B", build, f"-DFEEDBACK={feedback}"], folder)
            timed(["cmake", "--build", build], folder)
        for peer in PEERS:
            self.build_peer(peer)

    def faults(self) -> range:
        for number in range(1, _MOST_FAULTS):
            started = subprocess.run(
                [self._folder / "plain/driver"], input=b"", capture_output=True,
                env={"FAULT": str(number)},
            )  # fmt: skip
            if started.returncode:
                return range(1, number)
        raise SystemExit(f"{self.name}/handle.hpp must refuse a FAULT past its last one")

    def rebuild(self) -> Timing:
        """After an edit of the class."""
        (self._folder / "handle.hpp").touch()
        return timed(["cmake", "--build", "build"], self._folder)

    def build_peer(self, peer: str) -> Timing:
        return timed([*_PEER_BUILDS[peer], "-o", peer], self._folder)

    def check(self, fault: int, seed: int, *options: object, instrumented: bool = True) -> Outcome:
        driver = self._folder / ("build" if instrumented else "plain") / "driver"
        return run_handlecheck(f"exec:{driver}", seed, *options, FAULT=str(fault))

    def run_peer(self, peer: str, fault: int, seed: int, seconds: float) -> Outcome:
        """Any end but running out of time is a find, a sanitizer's report too."""
        words = ["-use_value_profile=1", f"-seed={seed}", "-exact_artifact_path=crash"]
        timing = timed(
            [f"./{peer}", *(words if peer == "libFuzzer" else [])], self._folder, _ANY_STATUS,
            FAULT=str(fault), BUDGET=str(seconds), ASAN_OPTIONS=_ASAN,
            RC_PARAMS=f"seed={seed} max_success=101101 noshrink=1",
        )  # fmt: skip
        spent = re.search(r"METER nothing cpu=\S+ calls=(\d+)", timing.errors)
        return Outcome(not spent, timing, int(spent[1]) if spent else 0)

    def minimise(self, fault: int) -> Timing:
        """libFuzzer's last find."""
        words = ["./libFuzzer", "-minimize_crash=1", "-runs=5000", "crash"]
        return timed(words, self._folder, _ANY_STATUS, FAULT=str(fault), ASAN_OPTIONS=_ASAN)
