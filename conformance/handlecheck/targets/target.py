"""An implementation under test, and connections to it."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from importlib.machinery import PathFinder
from typing import Any, NamedTuple, Self

from handlecheck.targets.child import Child
from handlecheck.targets.greeting import Offer, read_greeting
from handlecheck.targets.schemes import command_of
from handlespec import InputError
from handlespec.core.family import Family
lazy from handlecheck.driver import LoadError, drive, load


class Answer(NamedTuple):
    replies: list[str]
    #: How the driver died before it had answered everything, if it did.
    death: str | None = None


class Connection:
    """One driver, which is started again after it has died."""

    def __init__(self, command: list[str]) -> None:
        self._command = command
        self._child: Child | None = None
        self._spare: Child | None = None
        self.greeting = ""
        #: The traces that this process was sent without their `end`.
        self.abandoned = 0
        self._closed = False
        # It lives as long as the connection, since a driver dies with the thread that started it.
        self._thread = ThreadPoolExecutor(1)

    def start(self, with_spare: bool = False) -> Child:
        if self._child is None or self._child.death:
            died = bool(self._child and self._spare)
            self._child, self._spare = self._spare or Child(self._command), None
            if self._closed:  # A job in the background has taken the closing for a crash.
                self._child.close()
                raise CancelledError
            if died or with_spare:
                self.prepare()
            self.greeting = self._child.greeting()
        return self._child

    @property
    def output(self) -> str:
        return self._child.output if self._child else ""

    def ask(self, requests: str, count: int, patience: float) -> Answer:
        child = self.start()
        if requests.startswith("trace\n"):
            child.forget_output()
        child.send(requests)
        return Answer(child.receive(count, patience), child.death)

    def submit[Result](self, job: Callable[[], Result]) -> Future[Result]:
        """Runs jobs that use this connection in the background, in order."""
        return self._thread.submit(job)

    def prepare(self) -> None:
        """Gets the next process started, so that there is no wait when it is needed."""
        self._spare = self._spare or Child(self._command)

    def retire(self) -> None:
        """The next trace gets a new process."""
        self.abandoned = 0
        if self._child:
            self._child.finish()
            self._child = None

    def close(self) -> None:
        self._closed = True
        self._thread.shutdown(wait=False, cancel_futures=True)
        self.retire()
        self._child, self._spare = self._spare, None
        self.retire()


class InProcess(Connection):
    """A Python implementation in this process, where a debugger can reach it."""

    def __init__(self, adapter: str | type[Any]) -> None:
        super().__init__([])
        try:
            self._driver = load(adapter) if isinstance(adapter, str) else drive(adapter())
        except LoadError as error:
            raise InputError(str(error)) from None
        self.greeting = self._driver.greeting

    def ask(self, requests: str, count: int, patience: float) -> Answer:
        return Answer(self._driver.answer(requests.splitlines()))

    def submit[Result](self, job: Callable[[], Result]) -> Future[Result]:
        """At once, as a debugger wants the main thread."""
        future: Future[Result] = Future()
        future.set_result(job())
        return future


class Target:
    def __init__(
        self,
        impl: str | type[Any],
        timeout: float = 5,
        in_process: bool = False,
        spare: bool = False,
        family: Family | None = None,
    ) -> None:
        """`impl` is a target's name, or an adapter class.

        A `spare` process, in which to confirm a finding, starts beside the first if it may.
        `family` is that of a specification that the user has named.
        """
        name = impl if isinstance(impl, str) else _name_of(impl)
        self.name, self.in_process = name, in_process
        #: Seconds of silence that make a hang.
        self.timeout = timeout
        self._command = command_of(name)
        if not isinstance(impl, str):
            self.in_process = in_process or not _is_importable(impl)
            self._command = ["env", f"PYTHONPATH={os.pathsep.join(sys.path)}", *self._command]
        if in_process and not self.is_python:
            raise InputError(f"{name}: only ctypes: and python: targets can run in process")
        self._connections: list[Connection] = []
        try:
            self.connection = InProcess(impl) if self.in_process else Connection(self._command)
            self._connections.append(self.connection)
            if not self.in_process:
                self.connection.start(spare and self.is_python)
            self.offer: Offer = read_greeting(self.connection.greeting, family)
        except BaseException as error:
            self.close()
            if isinstance(error, InputError) and not str(error).startswith(name):
                raise InputError(f"{name}: {error}") from None
            raise

    @property
    def is_python(self) -> bool:
        return self.name.startswith(("ctypes:", "python:"))

    def connections(self, count: int) -> list[Connection]:
        while len(self._connections) < count and not self.in_process:
            self._connections.append(Connection(self._command))
        return self._connections[:count]

    def close(self) -> None:
        for connection in self._connections:
            connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _is_importable(adapter: type[Any]) -> bool:
    """Whether another process could load it, where a crash is only an outcome."""
    module = sys.modules.get(adapter.__module__)
    is_at_the_top = getattr(module, adapter.__name__, None) is adapter
    return is_at_the_top and hasattr(module, "__file__") and adapter.__module__ != "__main__"


def _name_of(adapter: type[Any]) -> str:
    place = adapter.__module__
    # Pytest may give a module a name by which nothing else can import it.
    if _is_importable(adapter) and not PathFinder.find_spec(place.partition(".")[0]):
        place = str(sys.modules[place].__file__)
    return f"python:{place}:{adapter.__qualname__}"
