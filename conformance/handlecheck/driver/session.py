"""The loop that answers requests."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

from handlespec import InputError

from .adapter import Unsupported
from .caller import WatchCalls
from .derivation import Probe
from .failures import OUT_OF_MEMORY
from .feedback import Feedback
from .greeting import greeting
from .replies import Step, WrongType
from .world import World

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


class Driver:
    """Answers the line protocol for one adapter."""

    def __init__(self, world: World[Any], feedback: Feedback | None = None) -> None:
        self.greeting = greeting(world, [*world.accepts, "feedback"] if feedback else world.accepts)
        self._world = world
        self._feedback = feedback
        self._steps = _Steps(self._compile)
        self._map_object: Any = getattr(world.adapter, "map", None)
        self._end = self._end_trace
        self._over = True
        self._out_of_memory = False
        self._transcript = world.transcript
        self._replies = world.transcript.replies
        if feedback:
            feedback.replies = self._replies

    def answer(self, lines: list[str]) -> list[str]:
        """One reply for each request. A trace may be spread over many batches."""
        replies: list[str] = []
        self.stream(lines, replies.extend)
        return replies

    def stream(self, lines: list[str], send: Callable[[list[str]], object]) -> None:
        """Answer requests, and `send` the replies so far before each trace and at the end."""
        self._transcript.start_batch(lines, send)
        requests, world = iter(lines), self._world
        for line in requests:
            if self._over and line == "trace":
                self._run(chain((line,), requests))
                continue
            operation = line.partition(" ")[0]
            if operation == "feedback":
                self._replies.append(self._report_feedback())
            elif operation != "trace" and (
                self._over or (self._out_of_memory and operation != "end")
            ):
                self._replies.append("skipped")
            elif operation != "trace" and (world.failures.armed or world.caller.dmabufs):
                self._run_watched(line)
            else:
                self._run(chain((line,), requests))
        if not self._over:
            self._transcript.note_addresses()
        self._transcript.flush()

    def _run(self, requests: Iterable[str]) -> None:
        """Answer until the requests run out, a trace is over, or its calls must be watched."""
        world, replies, end = self._world, self._replies, self._end
        objects, needs, thrown, faults = world.objects, world.needs, world.thrown, world.heap.faults
        map_object = self._map_object
        step: Any
        for step in map(self._steps.__getitem__, requests):
            try:
                if type(step) is not str:
                    replies.append(step())
                    if step is end:
                        break
                elif step in objects:
                    # Most requests are probes, and many throw: each frame saved here counts.
                    address = map_object(objects[step])
                    if type(address) is int and (known := needs[step].known.get(address)):
                        replies.append(known[1][known[0].state])
                    else:
                        replies.append(world.addresses.reply(address, needs[step], step))
                        address = None  # an array must not outlive its handle here
                else:
                    replies.append("skipped")
            except Exception as error:
                if type(error) in thrown:
                    replies.append(thrown[type(error)])
                elif type(error) is WatchCalls:
                    replies.append("ok")
                    break
                else:
                    replies.append(world.failure(error))
                    if isinstance(error, WrongType) or replies[-1].startswith("crash"):
                        self._over = True
                if self._over:
                    break
            if faults:
                break
        if faults:
            self._end_with_fault()

    def _run_watched(self, line: str) -> None:
        """One call of a trace in which allocations may fail, or the caller has descriptors."""
        world = self._world
        self._run((line,))
        if not self._over:
            world.caller.check_descriptors()
            if world.heap.faults:
                self._end_with_fault()
            elif world.failures.armed and world.failures.explains(self._replies[-1]):
                self._replies[-1] = OUT_OF_MEMORY
                self._out_of_memory = True

    def _end_with_fault(self) -> None:
        self._replies[-1] = f"fault {self._world.heap.faults[0]}"
        self._over = True

    def _compile(self, line: str) -> Step | Probe:
        line = line.partition(" ->")[0]  # a file of test vectors has the outcomes too
        if line == "trace" or line.startswith("trace "):
            return self._begin
        if line == "feedback":
            return self._report_feedback
        if line == "end":
            return self._end
        try:
            return self._world.compile(line)
        except Unsupported:
            return lambda: "unsupported"
        except InputError, LookupError, ValueError:
            family = self._world.family.name
            return lambda: f"invalid: the {family} family has no call {line[:80]!r}"

    def _report_feedback(self) -> str:
        return self._feedback.report() if self._feedback else "unsupported"

    def _begin(self) -> str:
        self._transcript.start_trace()
        if self._feedback:
            self._feedback.start_trace()
        self._over, self._out_of_memory = True, False  # it stays over if `begin` raises
        self._world.begin()
        self._over = False
        return "ok"

    def _end_trace(self) -> str:
        self._over = True
        return self._world.end()
