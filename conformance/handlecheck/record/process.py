"""One process's log: which trace each call belongs to, and in what order.

A call takes its place when it returns. No lock is held while it runs, so the program's threads
wait for each other only where they did before.
"""

import signal
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from handlecheck.record.events import CUT, Location, events_in
from handlecheck.record.gaps import Gap
from handlecheck.record.transcript import Handle, Transcript
from handlespec.core.outcomes import NULL, OK, is_failure

_MAKERS = ("new", "decorate", "subtensor")
#: The signals that a call can bring on itself.
_CRASHES: dict[int, str] = {
    signal.SIGSEGV: "segv",
    signal.SIGBUS: "bus",
    signal.SIGABRT: "abort",
    signal.SIGFPE: "fpe",
    signal.SIGILL: "ill",
    signal.SIGTRAP: "trap",
}


@dataclass(eq=False)
class _Manager:
    block: int
    #: Those of the factories that use it.
    transcripts: list[Transcript] = field(default_factory=list)


@dataclass
class _Factory:
    transcript: Transcript
    manager: _Manager | None = None


@dataclass
class _Registry:
    """What was last registered with one of Arm NN's registries."""

    manager: _Manager | None = None
    factory: _Factory | None = None


class Process:
    def __init__(self, log: Path, status: int, gaps: Counter[Gap]) -> None:
        """`status` is that of the whole command."""
        self.program = ""
        #: By the ID of their factory. Backends differ, so each is judged apart.
        self.transcripts: dict[str, Transcript] = {}
        #: The versions of Arm NN and of the recorder's headers, if they differ.
        self.mismatch: list[str] = []
        self._gaps = gaps
        self._registries: dict[str, _Registry] = {}
        #: By address.
        self._managers: dict[int, _Manager] = {}
        self._factories: dict[int, _Factory] = {}
        self._handles: dict[int, Handle] = {}
        #: The addresses of the handles in each heap block.
        self._handles_in: dict[int, list[int]] = {}
        self._freed: set[int] = set()
        #: By thread: the words of a call, and the handle that was at its address when it began.
        self._under_way: dict[str, tuple[list[str], Handle | None]] = {}
        self._signalled: tuple[str, int] | None = None
        for event, *words in events_in(log):
            getattr(self, f"_on_{event}")(*words)
        gaps[Gap.LOG_CUT] += log.suffix == CUT
        self._finish(status)

    def _finish(self, status: int) -> None:
        # A program with a handler of its own does not say which thread had the signal.
        only = next(iter(self._under_way)) if len(self._under_way) == 1 else ""
        thread, number = self._signalled or (only, -status)
        if thread in self._under_way and number in _CRASHES:
            self._complete(*self._under_way.pop(thread), f"crash {_CRASHES[number]}")
        self._gaps[Gap.UNFINISHED] += len(self._under_way)
        for transcript in self.transcripts.values():
            self._gaps[Gap.OUTSIDE_HEAP] += transcript.memory.outside_heap

    def _on_program(self, *name: str) -> None:
        self.program = " ".join(name)

    def _on_forked(self, *_: str) -> None:
        self._under_way.clear()

    def _on_signal(self, thread: str, number: str) -> None:
        self._signalled = self._signalled or (thread, int(number))

    def _on_unseen(self, reason: str, *versions: str) -> None:
        if reason == "version":
            self.mismatch = list(versions)
        else:
            self._gaps[Gap[reason.upper()]] += 1

    # A backend registers a factory next to its manager, usually after it.

    def _on_manager(self, registry: str, where: str) -> None:
        at, last = Location.read(where), self._registries.setdefault(registry, _Registry())
        last.manager = self._managers[at.address] = _Manager(at.block)
        if last.factory and not last.factory.manager:
            self._join(last.factory, last.manager)

    def _on_factory(self, registry: str, address: str, *name: str) -> None:
        last, identity = self._registries.setdefault(registry, _Registry()), " ".join(name)
        if identity not in self.transcripts:
            self.transcripts[identity] = Transcript(self._gaps)
        last.factory = self._factories[int(address)] = _Factory(self.transcripts[identity])
        # One that is gone belonged to an earlier registry at this address.
        if last.manager and last.manager.block not in self._freed:
            self._join(last.factory, last.manager)

    @staticmethod
    def _join(factory: _Factory, manager: _Manager) -> None:
        factory.manager = manager
        if factory.transcript not in manager.transcripts:
            manager.transcripts.append(factory.transcript)

    def _on_free(self, number: str) -> None:
        block = int(number)
        self._freed.add(block)
        # A compiler may call a destructor directly, as in make_shared or for a final class.
        for address in self._handles_in.pop(block, ()):
            if handle := self._handles.pop(address, None):
                handle.transcript.call("destroy", handle, [], OK)
        for transcript in self.transcripts.values():
            transcript.memory.free(block)

    def _on_call(self, thread: str, *words: str) -> None:
        operation, address = words[0], _address(words[1])
        # Another thread may be given a handle's address before its destructor has returned.
        find = self._handles.pop if operation == "destroy" else self._handles.get
        self._under_way[thread] = list(words), find(address, None)

    def _on_return(self, thread: str, *outcome: str) -> None:
        self._complete(*self._under_way.pop(thread), " ".join(outcome))

    def _complete(self, call: list[str], handle: Handle | None, outcome: str) -> None:
        operation, where, *words = call
        if operation in _MAKERS:
            self._make(operation, _address(where), words, outcome)
        elif handle:
            if operation == "parent" and not is_failure(outcome):
                outcome = self._name_of(_address(outcome), handle.transcript)
            handle.transcript.call(operation, handle, words, outcome)
        elif operation in ("acquire", "release") and (
            manager := self._managers.get(_address(where))
        ):
            for transcript in manager.transcripts:
                transcript.manager_call(operation, manager, outcome)
            self._gaps[Gap.UNKNOWN_OBJECT] += not manager.transcripts
        else:
            self._gaps[Gap.UNKNOWN_OBJECT] += 1

    def _make(self, operation: str, address: int, words: list[str], outcome: str) -> None:
        made = None
        if not is_failure(outcome):
            made = Location.read(outcome)
            outcome = OK if made.address else NULL
        if operation == "subtensor":
            address = _address(words.pop(0))
        if operation == "new" and (factory := self._factories.get(address)):
            handle = factory.transcript.new(words, factory.manager, outcome)
        elif operation == "decorate" and (parent := self._handles.get(address)):
            handle = parent.transcript.decorate(parent, words, outcome)
        elif operation == "subtensor" and (parent := self._handles.get(address)):
            handle = parent.transcript.subtensor(parent, words, outcome)
        else:
            self._gaps[Gap.UNKNOWN_OBJECT] += 1
            return
        if made and made.address:
            self._handles[made.address] = handle
            self._handles_in.setdefault(made.block, []).append(made.address)

    def _name_of(self, address: int, transcript: Transcript) -> str:
        handle = self._handles.get(address)
        if handle and handle.transcript is transcript:
            return handle.name
        return "" if address else NULL


def _address(word: str) -> int:
    return int(word.partition(":")[0])
