"""Every command, by family and kind of target: cold and warm, small and ten times as large."""

import shlex
import sys
import sysconfig
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from handlecheck import cpp

from .measure import ROOT, CommandFailed, handlecheck, table
from .traces import recording


class _Family(NamedTuple):
    spec: str
    adapter: str
    #: Another specification, for `diff` to compare with and for `shrink` to fail against.
    neighbour: str | None


_FAMILIES = (
    _Family("ref-overlay", "handle:RefOverlay", "ref-legacy"),
    _Family("acl-23.11", "acl:Acl2311", "acl-18.05"),
    _Family("acl-aux", "acl:AclAux", None),
    _Family("workmem-overlay", "workmem:WorkmemOverlay", "workmem-legacy"),
)
_BROKEN_AUX = "python:tests.corpus.auxiliary:PackKeepsADestroyedHandler"
_TEMPLATE = ROOT / "conformance/handlecheck/templates/cpp/driver.cpp"
_CPUREF = Path(
    "/usr/lib", sysconfig.get_config_var("MULTIARCH") or "", "armnn22/Arm_CpuRef_backend.so"
)


class _Calls(NamedTuple):
    """In a command, stands for a generated file."""

    spec: str
    number: int


class _Case(NamedTuple):
    command: str
    spec: str
    kind: str
    size: str
    words: Sequence[object]
    statuses: tuple[int, ...] = (0,)


def _targets(family: _Family) -> Iterator[tuple[str, str, str]]:
    """Each kind of target, with its name and the specification that it meets."""
    built_in = f"ctypes:{family.spec}"
    yield "ctypes", built_in, family.spec
    yield "python", f"python:handlecheck.driver.builtin.{family.adapter}", family.spec
    if family is not _FAMILIES[0]:
        driver = [sys.executable, "-m", "handlecheck.driver", built_in]
        yield "exec (Python)", f"exec:{shlex.join(driver)}", family.spec
        return
    program = shlex.quote(str(cpp.build(_TEMPLATE, cpp.Toolchain())))
    yield "exec (C++)", f"exec:{program}", family.spec
    if _CPUREF.exists():
        yield "armnn", f"armnn:{_CPUREF}", "ref-20.08"
    else:
        print("no armnn: target, as libarmnn-cpuref-backend22 is missing", file=sys.stderr)


def _searches(family: _Family, depth: str) -> Iterator[_Case]:
    spec, effort = family.spec, ["--depth", depth, "--seed", 1]
    old = family.neighbour or spec
    yield _Case("diff", spec, "", depth, ["diff", old, spec, *effort], (0, 1))
    yield _Case("verify", spec, "", depth, ["verify", spec, *effort], (0, 1))
    for kind, target, met in _targets(family):
        yield _Case("test", met, kind, depth, ["test", "--impl", target, "--against", met, *effort])
        yield _Case("diff", met, kind, depth, ["diff", met, target, *effort])
        yield _Case("identify", met, kind, depth, ["identify", target, *effort])


def _on_files(family: _Family, scale: int) -> Iterator[_Case]:
    def case(words: list[object], spec: str, kind: str, calls: int, status: int = 0) -> _Case:
        command = " ".join(map(str, words if words[0] == "export" else words[:1]))
        file = _Calls(spec, calls * scale)
        return _Case(command, spec, kind, f"{file.number:,} calls", [*words, file], (status,))

    spec = family.spec
    yield case(["validate", "--against", spec], spec, "", 10_000)
    yield case(["identify"], spec, "", 10_000)
    yield from (case(["export", "--to", to], spec, "", 1_000) for to in ("pytest", "cpp"))
    for kind, target, met in _targets(family):
        yield case(["replay", "--impl", target], met, kind, 10_000)
        if family.neighbour:
            against = family.neighbour if met == spec else spec
            yield case(["shrink", "--impl", target, "--against", against], met, kind, 1_000, 1)
    if not family.neighbour:
        yield case(["shrink", "--impl", _BROKEN_AUX], spec, "python", 1_000, 1)


def _is_usual(case: _Case) -> bool:
    """What fits into a few minutes. Kinds of target differ only in the driver."""
    if case.size == "default":
        return case[:3] == ("test", _FAMILIES[0].spec, "ctypes")
    if case.size in ("100,000 calls", "1,000,000 calls"):
        return case[:2] == ("validate", _FAMILIES[0].spec)
    if case.size == "quick" and case.command != "test":
        return case.kind == "" or case[:3] == ("identify", _FAMILIES[0].spec, "ctypes")
    is_large = case.size == "10,000 calls" and case.command.startswith(("shrink", "export"))
    is_first_test = case.command == "test" and case.spec.startswith("ref")
    return not is_large and (case.kind in ("", "ctypes") or is_first_test)


def _cases() -> Iterator[_Case]:
    yield _Case("--help", "", "", "", ["--help"])
    for family in _FAMILIES:
        for depth, scale in (("quick", 1), ("default", 10)):
            yield from _searches(family, depth)
            yield from _on_files(family, scale)
        words = ["validate", "--against", family.spec, _Calls(family.spec, 1_000_000)]
        yield _Case("validate", family.spec, "", "1,000,000 calls", words)


def run(given: Namespace) -> None:
    cases = [case for case in _cases() if given.only in " ".join(case[:4])]
    if not (given.full or given.only):
        cases = list(filter(_is_usual, cases))
    failures = []

    def row(case: _Case) -> tuple[object, ...]:
        words = [recording(*word) if isinstance(word, _Calls) else word for word in case.words]
        with TemporaryDirectory() as name:
            folder = Path(name)
            try:
                cold, warm = (
                    handlecheck(words, folder, folder / "cache", case.statuses) for _ in range(2)
                )
            except CommandFailed as failure:
                failures.append(str(failure))
                return *case[:4], *["failed"] * 4
        return *case[:4], cold.seconds, warm.seconds, cold.megabytes, warm.megabytes

    cases.sort(key=lambda case: case.command)
    heads = "command", "specification", "target", "size", "cold s", "warm s", "cold MB", "warm MB"
    table("Commands", heads, map(row, cases[:: 12 if given.sample else 1]))
    if failures:
        raise CommandFailed("\n".join(failures))
