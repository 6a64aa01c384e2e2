"""Faults found by handlecheck, RapidCheck and libFuzzer in the same processor time."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from .measure import figure, table
from .native import PEERS, NativeClass, Outcome, run_handlecheck

_OURS, _PLAIN = "handlecheck", "handlecheck, not instrumented"
_TOOLS = (_OURS, _PLAIN, *PEERS)


def _cell(outcome: Outcome) -> str:
    if not outcome.found:
        return "missed"
    return f"{figure(outcome.timing.busy)} s" + (
        f", {outcome.length} calls" if outcome.length else ""
    )


def _unbroken(native: NativeClass, given: Namespace) -> float:
    """Sees that no tool raises a false alarm. Gives the processor time of handlecheck's run."""
    seed, options = given.seed, ["--depth", "quick" if given.sample else "default"]
    native.check(0, seed, *options, "-k", "walks or transition")  # Warms the cache.
    outcomes = {
        _OURS: native.check(0, seed, *options),
        _PLAIN: native.check(0, seed, *options, instrumented=False),
    }
    seconds = outcomes[_OURS].timing.busy
    outcomes |= {peer: native.run_peer(peer, 0, seed, seconds) for peer in PEERS}
    if alarmed := [tool for tool, outcome in outcomes.items() if outcome.found]:
        raise SystemExit(f"{alarmed[0]} fails {native.name} with no fault")
    heads = "tool", "processor seconds", "peak MB", "checked calls a processor second"
    table(f"`{native.name}` with no fault", heads, (
        (tool, timing.busy, timing.megabytes, calls / timing.busy)
        for tool, (_, timing, calls, _) in outcomes.items()
    ))  # fmt: skip
    return seconds


def _race(native: NativeClass, given: Namespace, misses: Counter[str]) -> int:
    """Gives the number of faults that were run."""
    seed, seconds = given.seed, _unbroken(native, given)
    faults = [fault for fault in native.faults() if given.only in f"{native.name} {fault}."]
    faults = faults[:2] if given.sample else faults
    #: For each fault that both found: the seconds to a shrunk trace, ours and libFuzzer's.
    shrunk: list[tuple[float, float]] = []

    def rows() -> Iterator[list[object]]:
        for fault in faults:
            ours = [native.check(fault, seed, "-x", instrumented=each) for each in (True, False)]
            outcomes = [*ours, *(native.run_peer(peer, fault, seed, seconds) for peer in PEERS)]
            misses.update(tool for tool, o in zip(_TOOLS, outcomes, strict=True) if not o.found)
            if ours[0].found and outcomes[-1].found:
                theirs = outcomes[-1].timing.seconds + native.minimise(fault).seconds
                shrunk.append((ours[0].timing.seconds, theirs))
            yield [fault, *map(_cell, outcomes)]

    title = f"`{native.name}`: processor time of a command that finds the fault"
    table(title, ("fault", *_TOOLS), rows())
    if shrunk:
        builds = native.rebuild().seconds, native.build_peer("libFuzzer").seconds
        runs = map(median, zip(*shrunk, strict=True))
        table(
            f"`{native.name}`: seconds from an edit to a shrunk trace, on {len(shrunk)} faults",
            ("tool", "rebuild", "median run", "together"),
            ((t, b, r, b + r) for t, b, r in zip((_OURS, "libFuzzer"), builds, runs, strict=True)),
        )
    return len(faults)


def _without_peers(folder: Path, given: Namespace) -> None:
    lines = (folder / "faults.txt").read_text().splitlines()
    targets = [line for line in map(str.strip, lines) if line and not line.startswith("#")]
    table("Faults with no peer", ("target", _OURS), (
        (target, _cell(run_handlecheck(target, given.seed, "-x", start=folder)))
        for target in targets
        if given.only in target
    ))  # fmt: skip


def run(given: Namespace) -> None:
    folder, misses, count = given.faults.resolve(), Counter[str](), 0
    classes = sorted(path.parent for path in folder.glob("*/driver.cpp"))
    if not classes and not (folder / "faults.txt").exists():
        raise SystemExit(f"{folder} has no CLASS/driver.cpp and no faults.txt")
    for source in classes:
        with TemporaryDirectory() as name:
            count += _race(NativeClass(source, Path(name, "project")), given, misses)
    if count:
        rows = ((tool, count - misses[tool], misses[tool]) for tool in _TOOLS)
        table(f"All {count} faults in C++", ("tool", "found", "missed"), rows)
    if (folder / "faults.txt").exists():
        _without_peers(folder, given)
