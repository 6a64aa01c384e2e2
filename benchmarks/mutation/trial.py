"""Running the searches, then the unit tests, on one mutant in a forked process.

No file is ever changed.
"""

import os
import resource
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from importlib.machinery import SourceFileLoader
from inspect import CO_NEWLOCALS
from itertools import chain, zip_longest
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
#: In the order in which a mutant meets them.
_FATES = (BY_LOADING, BY_SEARCHES, BY_UNIT_TESTS, SURVIVED)
_UNIT_TESTS = Path(__file__).parents[2] / "tests" / "impl"
_UNIT_TEST_SECONDS = 60
_MEMORY_BYTES = 3 << 30
#: Every implementation uses the heap in the same way, so these two stand for all.
_HEAP_FILES, _HEAP_USERS = ("heap.py", "blocks.py", "memory.py"), ("ref-overlay", "acl-23.11")


def _forget_implementation() -> None:
    for name in list(sys.modules):
        if name.startswith(("handleimpl", "handlecheck.driver")):
            del sys.modules[name]


class Trials:
    """Each search runs once on the real code. That warms its caches, and shows what it uses."""

    def __init__(self, depth: str) -> None:
        self._options = Options(DEPTHS[depth], misuse=True, seed=1, in_process=True)
        self._uses: dict[str, set[str]] = {}
        self._seconds: dict[str, float] = {}
        if _in_a_child(self._try_unit_tests) != SURVIVED:
            raise SystemExit(f"{_UNIT_TESTS} fails with no mutation")

    def fate(self, mutant: Mutant) -> str:
        """What killed it, or `SURVIVED`."""
        names = _HEAP_USERS if mutant.file in _HEAP_FILES else SPEC_NAMES
        users = [name for name in names if mutant.place in self._places_used_by(name)]
        return _in_a_child(partial(self._try, mutant, users))

    def _places_used_by(self, name: str) -> set[str]:
        if name not in self._uses:
            _forget_implementation()
            start = time.process_time()
            with _noting_places() as self._uses[name], ExitStack() as stack:
                for search in self._searches(name, stack, partial(_fails_unmutated, name)):
                    search()
            self._seconds[name] = time.process_time() - start
        return self._uses[name]

    def _searches(
        self, name: str, stack: ExitStack, on_deviation: Callable[..., NoReturn]
    ) -> list[Callable[[], None]]:
        oracle, _ = oracle_for(f"ctypes:{name}", name, self._options, stack)
        campaign = Campaign(oracle, self._options)
        vars(campaign.triage)["consider"] = on_deviation  # There is no need to shrink.
        return [partial(campaign.search, *source) for source in sources_for(oracle, self._options)]

    def _try(self, mutant: Mutant, users: list[str], reach: Callable[[str], None]) -> None:
        reach(BY_LOADING)
        _substitute(PACKAGE / mutant.file, mutant.source())
        for module in ("acl", "workmem"):
            import_module(f"handleimpl.{module}")
        reach(BY_SEARCHES)
        # Processor time makes a hang, so that a busy machine kills no mutant.
        signal.setitimer(signal.ITIMER_PROF, 2 + 2 * sum(self._seconds[name] for name in users))
        with ExitStack() as stack:
            searches = [self._searches(name, stack, _killed) for name in users]
            # Each specification's first search, then each one's second, and so on.
            for search in filter(None, chain(*zip_longest(*searches))):
                search()
        self._try_unit_tests(reach)

    def _try_unit_tests(self, reach: Callable[[str], None]) -> None:
        reach(BY_UNIT_TESTS)
        signal.setitimer(signal.ITIMER_PROF, _UNIT_TEST_SECONDS)
        if pytest.main(["-x", "-p", "no:cacheprovider", str(_UNIT_TESTS)]) == pytest.ExitCode.OK:
            reach(SURVIVED)


def _in_a_child(trial: Callable[[Callable[[str], None]], None]) -> str:
    """The last stage that a trial reached, however it then ended."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            for descriptor in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
            trial(lambda stage: _note_stage(writing, stage))
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as stages:
        last = stages.read()[-1]
    os.waitpid(child, 0)
    return _FATES[last]


def _note_stage(pipe: int, stage: str) -> None:
    os.write(pipe, bytes([_FATES.index(stage)]))


def _killed(*_: object) -> NoReturn:
    os._exit(0)


def _fails_unmutated(name: str, *_: object) -> NoReturn:
    raise SystemExit(f"{name} fails with no mutation; see handlecheck test --misuse --seed 1")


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
