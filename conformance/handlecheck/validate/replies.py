"""The raw output of a driver that was given a file of traces, paired with that file's calls."""

from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path

from handlecheck.model.places import Namer
from handlecheck.report.text import plural
from handlecheck.targets.greeting import PREFIX, read_greeting
from handlespec import InputError, Spec
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.errors import located, quoted
from handlespec.core.outcomes import OK, OUT_OF_MEMORY, WORDS, ends_trace
from handlespec.core.traces import Line, Trace, numbered_lines, parse_traces, starts_trace
from handlespec.core.values import Space


class Replies:
    def __init__(self, path: Path, spec: Spec | None) -> None:
        self._path, self._spec = path, spec
        self._replies = _whole_lines(path)
        number, greeting = next(
            (line for line in self._replies if line[1].startswith(PREFIX)), (0, "")
        )
        if not greeting:
            raise InputError(f"{path}: no line begins '{PREFIX}1'; save all that the driver prints")
        with located(f"{path}:{number}"):
            self.offer = read_greeting(greeting, spec.family if spec else None)
        if spec and spec.family.name != self.offer.family.name:
            families = f"{self.offer.family.name} family, and {spec.name} of {spec.family.name}"
            raise InputError(f"{path}: the driver is of the {families}")
        #: The first call that has no reply, and its trace.
        self.unanswered: tuple[Trace, Line] | None = None
        self._cut_short: Counter[str] = Counter()
        self._not_run = 0

    def traces(self, requests: Path) -> Iterator[Trace]:
        """Those of the file, with the replies as their outcomes, as far as each can be judged."""
        waiting: deque[tuple[int, str]] = deque()
        family = self._spec.family if self._spec else self.offer.family
        for trace in parse_traces(self._paired(requests, waiting), family, requests):
            replies = [waiting.popleft() for _ in range(min(len(trace.lines), len(waiting)))]
            if self.unanswered:
                self._not_run += 1
                continue
            lines = list(self._answered(trace, replies, requests))
            if len(replies) < len(trace.lines):
                self.unanswered = trace, trace.lines[len(replies)]
            yield Trace(trace.name, lines)
        if spare := next(self._replies, None):
            raise InputError(f"{self._path}:{spare[0]}: {requests} has no request for this reply")

    def notes(self) -> Iterator[str]:
        if self._cut_short:
            count, lacking = self._cut_short.total(), ", ".join(sorted(self._cut_short))
            yield (
                f"{plural(count, 'trace')} checked only up to a call that the driver does not "
                f"offer in that form: {lacking}"
            )
        if not self.offer.observes_heap:
            yield "the driver does not observe the heap, so leaks and bad frees were not checked"
        if self._not_run:
            yield f"{plural(self._not_run, 'trace')} not run"

    def _paired(self, requests: Path, waiting: deque[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        """The lines of the file. The reply to each call is added to `waiting`."""
        for number, text in numbered_lines(requests):
            if reply := next(self._replies, None):
                if not starts_trace(text):
                    waiting.append(reply)
                elif reply[1] != OK:
                    cause = f"{quoted(reply[1])} is no reply to 'trace' at {requests}:{number}"
                    raise InputError(f"{self._path}:{reply[0]}: {cause}; was that the file sent?")
            yield number, text

    def _answered(
        self, trace: Trace, replies: list[tuple[int, str]], requests: Path
    ) -> Iterator[Line]:
        namer, ran_out = Namer(), False
        for (call, _, number), (at, reply) in zip(trace.lines, replies, strict=False):
            if call.shown_block and call.shown_block.space is Space.SHOWN:
                cause = f"no driver can read {call.shown_block}; write it as in h0+4"
                raise InputError(f"{requests}:{number}: {cause}")
            if ran_out and call is not END:
                continue
            if not self._is_judged(call):
                self._cut_short[call.op.name] += 1
                return
            with located(f"{self._path}:{at}"):
                outcome = namer.outcome(call, reply)
            # A raw address also tells the size of its block, and whether the driver knew it.
            yield Line(call, reply if reply.startswith("@") else outcome, number)
            if ends_trace(outcome):
                return
            ran_out = outcome == OUT_OF_MEMORY

    def _is_judged(self, call: Call) -> bool:
        if call.shown_block and "references" not in self.offer.accepts:
            return False
        return self.offer.answers_for(call) if self._spec else self.offer.takes(call)


def _whole_lines(path: Path) -> Iterator[tuple[int, str]]:
    """A last line with no newline may be one that the driver did not finish."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(file, 1):
                if line.strip() and (line.endswith("\n") or line in WORDS):
                    yield number, line.strip()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
