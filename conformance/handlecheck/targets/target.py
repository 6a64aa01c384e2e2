"""An implementation under test, and connections to it."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, Self

from handlecheck.targets.child import Child
from handlecheck.targets.greeting import Offer, read_greeting
from handlecheck.targets.schemes import command_of
from handlespec import InputError
from handlespec.core.outcomes import HANG

Chore = Callable[[], object] | None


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
        # It lives as long as the connection, since a driver dies with the thread that started it.
        self._thread = ThreadPoolExecutor(1)

    def start(self, with_spare: bool = False) -> Child:
        if self._child is None or self._child.death:
            died = bool(self._child and self._spare)
            self._child, self._spare = self._spare or Child(self._command), None
            if died or with_spare:
                self.prepare()
            self.greeting = self._child.greeting()
        return self._child

    @property
    def output(self) -> str:
        return self._child.output if self._child else ""

    def ask(self, requests: str, count: int, patience: float, meanwhile: Chore = None) -> Answer:
        """`meanwhile` is done while the driver works, and may not use it."""
        child = self.start()
        if requests.startswith("trace\n"):
            child.forget_output()
        child.send(requests)
        try:
            if meanwhile:
                meanwhile()
        except BaseException:
            self.retire()  # Or its replies would be taken for those to the next requests.
            raise
        return Answer(child.receive(count, patience), child.death)

    def ask_later(self, requests: str, count: int, patience: float) -> Future[Answer]:
        """In the background, in order. Nothing else may be asked until the answer is in."""
        return self._thread.submit(self.ask, requests, count, patience)

    def prepare(self) -> None:
        """Gets the next process started, so that there is no wait when it is needed."""
        self._spare = self._spare or Child(self._command)

    def retire(self) -> None:
        """The next trace gets a new process."""
        if self._child:
            self._child.close()
            self._child = None

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        self.retire()
        self._child, self._spare = self._spare, None
        self.retire()


class InProcess(Connection):
    """A Python implementation in this process, where a debugger can reach it."""

    def __init__(self, name: str) -> None:
        from handlecheck.driver import LoadError, load

        super().__init__([])
        try:
            self._driver = load(name)
        except LoadError as error:
            raise InputError(str(error)) from None
        self.greeting = self._driver.greeting

    def ask(self, requests: str, count: int, patience: float, meanwhile: Chore = None) -> Answer:
        if meanwhile:
            meanwhile()
        return Answer(self._driver.answer(requests.splitlines()))

    def ask_later(self, requests: str, count: int, patience: float) -> Future[Answer]:
        """At once, as a debugger wants the main thread."""
        future: Future[Answer] = Future()
        future.set_result(self.ask(requests, count, patience))
        return future


class Target:
    def __init__(
        self, name: str, timeout: float = 5, in_process: bool = False, spare: bool = False
    ) -> None:
        """A `spare` process, in which to confirm a finding, starts beside the first if it may."""
        self.name, self.in_process = name, in_process
        #: Seconds of silence that make a hang.
        self.timeout = timeout
        #: The same, for searches. It shrinks once a hang is certain, as each one is a wait.
        self.patience = timeout
        #: It has died within a batch. Single calls are slower, but far quicker than dying twice.
        self.dies = False
        self._command = command_of(name)
        if in_process and not self.is_python:
            raise InputError(f"{name}: only ctypes: and python: targets can run in process")
        self._connections: list[Connection] = []
        try:
            self.connection = self.connections(1)[0]
            if not in_process:
                self.connection.start(spare and self.is_python)
            self.offer: Offer = read_greeting(self.connection.greeting)
        except BaseException as error:
            self.close()
            if isinstance(error, InputError) and not str(error).startswith(name):
                raise InputError(f"{name}: {error}") from None
            raise

    @property
    def is_python(self) -> bool:
        return self.name.startswith(("ctypes:", "python:"))

    def expect(self, outcome: str) -> None:
        """Says that the implementation is known to give `outcome`, and will be made to again."""
        if self.is_python and not self.in_process:
            self.connection.prepare()
        if outcome == HANG:
            self.patience = self.timeout / 20

    def connections(self, count: int) -> list[Connection]:
        while len(self._connections) < (1 if self.in_process else count):
            self._connections.append(
                InProcess(self.name) if self.in_process else Connection(self._command)
            )
        return self._connections[:count]

    def close(self) -> None:
        for connection in self._connections:
            connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
