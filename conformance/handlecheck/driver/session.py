"""The loop that answers requests."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

from handlespec import InputError

from .adapter import Unsupported
from .failures import OUT_OF_MEMORY, Armed
from .feedback import Feedback
from .greeting import greeting
from .replies import Step, WrongType
from .world import Probe, World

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


class Driver:
    """Answers the line protocol for one adapter."""

    def __init__(self, world: World[Any], feedback: Feedback | None = None) -> None:
        self.greeting = greeting(world, [*world.accepts, "feedback"] if feedback else world.accepts)
        self._world = world
        self._feedback = feedback
        self._steps = _Steps(self._compile)
        self._map_object: Any = getattr(world.adapter, "map", None)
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
            operation = line.partition(" ")[0]
            if failures.armed and operation in ("trace", "end"):
                failures.disarm()
                self._out_of_memory = False
            if operation == "feedback":
                self._replies.append(self._report_feedback())
            elif self._out_of_memory or (self._over and operation != "trace"):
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
        map_object, dmabufs = self._map_object, world.caller.dmabufs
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
                        replies.append(world.addresses.reply(address, needs[step], step))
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
            if dmabufs:
                world.caller.check_descriptors()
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
        except (InputError, LookupError, ValueError):
            family = self._world.family.name
            return lambda: f"invalid: the {family} family has no call {line[:80]!r}"

    def _report_feedback(self) -> str:
        return self._feedback.report() if self._feedback else "unsupported"

    def _begin(self) -> str:
        self._transcript.start_trace()
        if self._feedback:
            self._feedback.start_trace()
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
