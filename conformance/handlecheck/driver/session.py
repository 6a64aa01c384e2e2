"""The loop that answers requests."""

from collections.abc import Callable
from typing import Any

from .world import Step, World

_MOST_STEPS = 1 << 14
_LONGEST_CACHED_LINE = 512


class Driver:
    """Answers the line protocol for one adapter."""

    def __init__(self, world: World[Any]) -> None:
        adapter = world.adapter
        self.greeting = (
            f"handlecheck 1 family={world.family} ops={','.join(world.offered)}"
            f" dtypes={','.join(adapter.dtypes)} observes={'heap' if adapter.observes_heap else ''}"
            + (f" spec={adapter.spec}" if adapter.spec else "")
        )
        self._world = world
        self._steps: dict[str, Step] = {}
        self._over = True

    def answer(self, lines: list[str]) -> list[str]:
        """One reply for each request. A trace may be spread over many batches."""
        replies: list[str] = []
        self.stream(lines, replies.extend)
        return replies

    def stream(self, lines: list[str], send: Callable[[list[str]], object]) -> None:
        """Answer requests, and `send` the replies so far before each trace and at the end."""
        start = 0
        while start < len(lines):
            try:
                stop = lines.index("trace", start + 1)
            except ValueError:
                stop = len(lines)
            requests = lines[start:stop]
            replies = self._run(requests)
            send(replies + ["skipped"] * (len(requests) - len(replies)))
            start = stop

    def _run(self, requests: list[str]) -> list[str]:
        """The replies to requests of one trace, up to the point where it is over."""
        replies: list[str] = []
        if self._over and requests[0] != "trace":
            return replies
        world, steps, faults = self._world, self._steps, self._world.heap.faults
        for line in requests:
            try:
                step = steps[line] if line in steps else self._compile(line)
                reply = step()
            except Exception as error:
                reply = world.thrown.get(type(error)) or world.failure(error)
                if reply.startswith("invalid"):
                    reply += f", in '{line[:80]}'"
                if reply.startswith(("crash", "invalid")) or line == "trace":
                    self._over = True
            if faults:
                reply = f"fault {faults[0]}"
                self._over = True
            replies.append(reply)
            if self._over:
                break
        return replies

    def _compile(self, line: str) -> Step:
        if line == "trace":
            step: Step = self._begin
        elif line == "end":
            step = self._ending(self._world.compile(line))
        else:
            step = self._world.compile(line)
        if len(line) <= _LONGEST_CACHED_LINE:
            if len(self._steps) >= _MOST_STEPS:
                self._steps.clear()
            self._steps[line] = step
        return step

    def _begin(self) -> str:
        self._over = False
        self._world.begin()
        return "ok"

    def _ending(self, end: Step) -> Step:
        def step() -> str:
            self._over = True
            return end()

        return step
