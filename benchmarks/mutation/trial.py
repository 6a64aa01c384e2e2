"""Running the searches, then the unit tests, on one mutant in a forked process.

No file is ever changed.
"""

import os
import resource
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from importlib import import_module
from importlib.machinery import SourceFileLoader
from inspect import CO_NEWLOCALS
from pathlib import Path
from types import CodeType
from typing import Any, NoReturn

import pytest

from handlecheck.engine.campaign import Campaign
from handlecheck.options import DEPTHS, Options
from handlecheck.oracles.choice import oracle_for
from handlecheck.sources.catalog import sources_for
from handlespec.catalog import SPEC_NAMES

from .mutants import PACKAGE, Mutant

SURVIVED = "survived"
BY_LOADING, BY_SEARCHES, BY_UNIT_TESTS = "loading", "the searches", "unit tests"
_UNIT_TESTS = Path(__file__).parents[2] / "tests" / "impl"
_LOADING_SECONDS, _UNIT_TEST_SECONDS = 5, 60
_MEMORY_BYTES = 3 << 30
#: Every implementation uses the heap in the same way, so these two stand for all.
_HEAP_FILES, _HEAP_USERS = ("heap.py", "blocks.py", "memory.py"), ("ref-overlay", "acl-23.11")


def _forget_implementation() -> None:
    for name in list(sys.modules):
        if name.startswith(("handleimpl", "handlecheck.driver")):
            del sys.modules[name]


def _candidates(file: str) -> list[str]:
    """The implementations that may use a file."""
    if file in _HEAP_FILES:
        return list(_HEAP_USERS)
    if file.startswith(("acl/", "workmem")):
        return [name for name in SPEC_NAMES if name[:3] == file[:3]]
    return list(SPEC_NAMES)


class Trials:
    """Each search runs once on the real code. That warms its caches, and shows what it uses."""

    def __init__(self, depth: str) -> None:
        self._options = Options(DEPTHS[depth], misuse=True, seed=1, in_process=True)
        self._uses: dict[str, set[str]] = {}
        self._seconds: dict[str, float] = {}

    def fate(self, mutant: Mutant) -> str:
        """What killed it, or `SURVIVED`."""
        if not _passes(mutant, _loads, _LOADING_SECONDS):
            return BY_LOADING
        for name in _candidates(mutant.file):
            if mutant.place not in self._places_used_by(name):
                continue
            if not _passes(mutant, partial(self._searches_pass, name), 2 + 2 * self._seconds[name]):
                return BY_SEARCHES
        _require_unit_tests_to_pass()
        return SURVIVED if _passes(mutant, _unit_tests_pass, _UNIT_TEST_SECONDS) else BY_UNIT_TESTS

    def _places_used_by(self, name: str) -> set[str]:
        if name not in self._uses:
            _forget_implementation()
            start = time.process_time()
            with _noting_places() as self._uses[name]:
                if not self._searches_pass(name):
                    raise SystemExit(f"{name} fails with no mutation, with --misuse --seed 1")
            self._seconds[name] = time.process_time() - start
        return self._uses[name]

    def _searches_pass(self, name: str) -> bool:
        with ExitStack() as stack, suppress(_Deviation):
            oracle, _ = oracle_for(f"ctypes:{name}", name, self._options, stack)
            campaign = Campaign(oracle, self._options)
            vars(campaign.triage)["consider"] = _stop  # There is no need to shrink.
            for source in sources_for(oracle, self._options):
                campaign.search(*source)
            return not campaign.triage.findings
        return False


class _Deviation(Exception):
    """An outcome was not the one that was due."""


def _stop(*_: object) -> NoReturn:
    raise _Deviation


def _loads() -> bool:
    return all(import_module(f"handleimpl.{module}") for module in ("acl", "workmem"))


def _unit_tests_pass() -> bool:
    return pytest.main(["-x", "-p", "no:cacheprovider", str(_UNIT_TESTS)]) == pytest.ExitCode.OK


@cache
def _require_unit_tests_to_pass() -> None:
    if not _passes(None, _unit_tests_pass, _UNIT_TEST_SECONDS):
        raise SystemExit(f"{_UNIT_TESTS} fails with no mutation")


def _passes(mutant: Mutant | None, trial: Callable[[], bool], seconds: float) -> bool:
    """Processor time makes a hang, so that a busy machine kills no mutant."""
    if not (child := os.fork()):
        passed = False
        try:
            resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            for descriptor in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
            if mutant:
                _substitute(PACKAGE / mutant.file, mutant.source())
            signal.setitimer(signal.ITIMER_PROF, seconds)
            passed = trial()
        finally:
            os._exit(0 if passed else 1)
    return os.waitpid(child, 0)[1] == 0


@contextmanager
def _noting_places() -> Iterator[set[str]]:
    """Afterwards, the set has each function that was entered, and the class and module round it."""
    entered: set[CodeType] = set()
    places: set[str] = set()
    sys.settrace(lambda frame, *_: entered.add(frame.f_code))
    try:
        yield places
    finally:
        sys.settrace(None)
    for code in entered:
        # Importing a module or defining a class is no use of it.
        if code.co_flags & CO_NEWLOCALS and (path := Path(code.co_filename)).is_relative_to(
            PACKAGE
        ):
            file, names = path.relative_to(PACKAGE).as_posix(), code.co_qualname.split(".")
            places.update(f"{file}:{'.'.join(names[:count])}" for count in range(len(names) + 1))


def _substitute(path: Path, source: str) -> None:
    """From now on, importing `path` runs `source`."""
    real = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> Any:
        return compile(source, path, "exec") if loader.path == str(path) else real(loader, name)

    SourceFileLoader.get_code = get_code  # type: ignore[assignment, method-assign]
    _forget_implementation()
