"""Running the searches on one mutant, in a forked process. No file is ever changed."""

import os
import resource
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import SourceFileLoader
from inspect import CO_NEWLOCALS
from itertools import chain, zip_longest
from pathlib import Path
from types import CodeType
from typing import Any, NoReturn

from tests.corpus.hunt import first_finding, searches

from handlecheck.options import DEPTHS, Options
from handlecheck.search.check import Check
from handlecheck.search.stateful import run_machine
from handlecheck.targets.target import Answer, Chore, Connection, InProcess, Target
from handlespec import built_in
from handlespec.catalog import SPEC_NAMES

from .mutants import PACKAGE, Mutant

SURVIVED = "survived"
#: By exit status.
_FATES = (
    SURVIVED,
    "a finding",
    "a broken promise of the library",
    "does not load",
    "could not check",
)
_HANG_SECONDS, _LIBRARY_SECONDS = 2, 60
_MEMORY_BYTES = 3 << 30
#: Every implementation uses the heap in the same way, so these two stand for all.
_HEAP_FILES, _HEAP_USERS = ("heap.py", "memory.py"), ("ref-overlay", "acl-23.11")


class _Link(InProcess):
    """A driver in this process, which can be loaded again from other source."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._name = name
        #: The processor time that makes a hang, so that a busy machine kills no mutant. 0 is none.
        self.seconds = 0
        self.load()

    def load(self) -> None:
        self._driver = import_module("handlecheck.driver").load(self._name)

    def ask(self, requests: str, count: int, patience: float, meanwhile: Chore = None) -> Answer:
        signal.setitimer(signal.ITIMER_PROF, self.seconds)
        try:
            return super().ask(requests, count, patience, meanwhile)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)


class _Subject(Target):
    def __init__(self, name: str) -> None:
        self.link = _Link(name)
        super().__init__(name, in_process=True)

    def connections(self, count: int) -> list[Connection]:
        return [self.link]


def _forget_implementation() -> None:
    for name in list(sys.modules):
        if name.startswith(("handleimpl", "handlecheck.driver", "handlecheck.library")):
            del sys.modules[name]


class Trials:
    """Runs every search once on the real code. That warms all caches, and shows who uses what."""

    def __init__(self, depth: str) -> None:
        self._checks: dict[str, tuple[Check, _Link]] = {}
        self._uses: dict[str, set[str]] = {}
        self._options = Options(DEPTHS[depth], misuse=True, seed=1)
        for name in SPEC_NAMES:
            _forget_implementation()
            with _noting_places() as self._uses[name]:
                subject = _Subject(f"ctypes:{name}")
                check = Check(built_in(name), subject, self._options)
                if finding := first_finding(check):
                    raise SystemExit(f"{name} fails with no mutation: {finding.title}")
            subject.link.seconds = _HANG_SECONDS
            self._checks[name] = check, subject.link
        self._hold_to_promises()
        signal.setitimer(signal.ITIMER_PROF, 0)

    def fate(self, mutant: Mutant) -> str:
        if not (child := os.fork()):
            self._try(mutant)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return _FATES[status] if status >= 0 else "a hang or a crash"

    def _users(self, mutant: Mutant) -> list[str]:
        names = _HEAP_USERS if mutant.file in _HEAP_FILES else SPEC_NAMES
        return [name for name in names if mutant.place in self._uses[name]]

    def _try(self, mutant: Mutant) -> NoReturn:
        fate = "does not load"
        try:
            resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            _substitute(PACKAGE / mutant.file, mutant.source())
            for module in ("acl", "workmem"):
                import_module(f"handleimpl.{module}")
            checks = [self._checks[name] for name in self._users(mutant)]
            for check, link in checks:
                link.load()
                vars(check.triage)["examine"] = _killed  # there is no need to shrink
            fate = "could not check"
            # Each specification's first search, then each one's second, and so on.
            for search in filter(None, chain(*zip_longest(*(searches(c) for c, _ in checks)))):
                if search().findings:
                    _killed()
            fate = "a broken promise of the library"
            self._hold_to_promises()
            fate = SURVIVED
        finally:
            os._exit(_FATES.index(fate))

    def _hold_to_promises(self) -> None:
        signal.setitimer(signal.ITIMER_PROF, _LIBRARY_SECONDS)
        library = import_module("handlecheck.library")
        vars(library)["run_machine"] = lambda *given, raises: run_machine(*given)  # no shrinking
        for promise in library.promises(self._options).values():
            promise()


def _killed(*_: object) -> NoReturn:
    os._exit(_FATES.index("a finding"))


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
