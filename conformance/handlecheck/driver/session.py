"""The loop that answers requests."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

from .adapter import Unsupported
from .failures import OUT_OF_MEMORY, Armed
from .replies import WrongType
from .world import Probe, Step, World

_MOST_STEPS = 1 << 14
_LONGEST_CACHED_LINE = 512


class _Steps(dict[str, Step | Probe]):
    """Compiles each distinct line once, within bounds."""

    def __init__(self, compile_line: Callable[[str], Step | Probe]) -> None:
        self._compile = compile_line

    def __missing__(self, line: str) -> Step | Probe:
        step = self._compile(line)
        if len(line) <= _LONGEST_CACHED_LINE:
            if len(self) >= _MOST_STEPS:
                self.clear()
            self[line] = step
        return step


class _TraceOver(Exception):
    """Carries the last reply of a trace, which spares the loop a check after every line."""


def _greeting(world: World[Any]) -> str:
    adapter = world.adapter
    accepts = ["references", "inspect"]
    if adapter.observes_heap or world.own_process:
        accepts.append("failures")
    if adapter.scalars:
        accepts.append("scalars")
    words = [
        f"handlecheck 1 family={world.family}",
        f"ops={','.join(world.offered)}",
        f"dtypes={','.join(adapter.dtypes)}",
        f"accepts={','.join(accepts)}",
    ]
    if adapter.largest:
        words.append(f"largest={adapter.largest}")
    if adapter.observes_heap:
        # Tests that version 0.1 exported look for this very word. A later one overrides it.
        words.append("observes=heap")
        if world.own_process:
            words.append("observes=heap,descriptors")
    else:
        words.append("observes=descriptors" if world.own_process else "observes=")
    if adapter.spec:
        words.append(f"spec={adapter.spec}")
    return " ".join(words)


class Driver:
    """Answers the line protocol for one adapter."""

    def __init__(self, world: World[Any]) -> None:
        adapter = world.adapter
        self.greeting = _greeting(world)
        self._world = world
        self._steps = _Steps(self._compile)
        self._map_object = adapter.map
        self._over = True
        self._out_of_memory = False
        self._transcript = world.transcript
        self._replies = world.transcript.replies

    def answer(self, lines: list[str]) -> list[str]:
        """One reply for each request. A trace may be spread over many batches."""
        replies: list[str] = []
        self.stream(lines, replies.extend)
        return replies

    def stream(self, lines: list[str], send: Callable[[list[str]], object]) -> None:
        """Answer requests, and `send` the replies so far before each trace and at the end."""
        self._transcript.start_batch(lines, send)
        requests, failures = iter(lines), self._world.failures
        for line in requests:
            if failures.armed and line in ("trace", "end"):
                failures.disarm()
                self._out_of_memory = False
            if self._out_of_memory or (self._over and line != "trace"):
                self._replies.append("skipped")
            elif failures.armed:
                self._run_while_failing(line)
            else:
                self._over = self._run(chain((line,), requests))
        if not self._over:
            self._transcript.note_addresses()
        self._transcript.flush()

    def _run_while_failing(self, line: str) -> None:
        self._over = self._run((line,))
        if self._world.failures.explains(self._replies[-1]):
            self._replies[-1] = OUT_OF_MEMORY
            self._out_of_memory = True

    def _run(self, requests: Iterable[str]) -> bool:
        """Answer up to the last request, a `fail` or the end of a trace. That returns True."""
        world, replies = self._world, self._replies
        objects, needs, thrown, faults = world.objects, world.needs, world.thrown, world.heap.faults
        map_object = self._map_object
        step: Any
        for step in map(self._steps.__getitem__, requests):
            try:
                if type(step) is not str:
                    replies.append(step())
                elif step in objects:
                    # Most requests are probes, and many throw: each frame saved here counts.
                    address = map_object(objects[step])
                    if type(address) is int and address in (known := needs[step].known):
                        block, by_state = known[address]
                        replies.append(by_state[block.state])
                    else:
                        replies.append(world.addresses.reply(address, needs[step]))
                else:
                    replies.append("skipped")
            except Exception as error:
                if type(error) in thrown:
                    replies.append(thrown[type(error)])
                elif type(error) is Armed:
                    replies.append("ok")
                    return False
                elif self._note_failure(error) and not faults:
                    return True
            if faults:
                replies[-1] = f"fault {faults[0]}"
                return True
        return False

    def _note_failure(self, error: Exception) -> bool:
        """Reply to a call that raised, and say whether that ends the trace."""
        if isinstance(error, _TraceOver):
            self._replies.append(error.args[0])
            return True
        self._replies.append(self._world.failure(error))
        return isinstance(error, WrongType) or self._replies[-1].startswith("crash")

    def _compile(self, line: str) -> Step | Probe:
        if line == "trace":
            return self._begin
        if line == "end":
            return self._end
        try:
            return self._world.compile(line)
        except Unsupported:
            return lambda: "unsupported"
        except (LookupError, TypeError, ValueError):
            return lambda: f"invalid: the {self._world.family} family has no call {line[:80]!r}"

    def _begin(self) -> str:
        self._transcript.start_trace()
        try:
            self._world.begin()
        except Exception as error:
            raise _TraceOver(self._world.failure(error)) from None
        return "ok"

    def _end(self) -> str:
        try:
            reply = self._world.end()
        except Exception as error:
            reply = self._world.failure(error)
        raise _TraceOver(reply)
