"""One trace on an implementation: its calls, sent in batches, and the replies."""

from collections.abc import Callable
from typing import TypeVar

from handlecheck.model.places import Namer, read_place
from handlecheck.targets.target import Target
from handlespec import Address
from handlespec.core.calls import Call
from handlespec.core.outcomes import ends_trace
from handlespec.core.traces import Line

Result = TypeVar("Result")


class Dialogue:
    def __init__(self, target: Target, one_by_one: bool = False) -> None:
        self.target, self.one_by_one = target, one_by_one
        self.calls: list[Call] = []
        self.replies: list[str] = []
        #: The driver died with several calls unanswered, so which one killed it is not known.
        self.lost = False
        self.over = self.died = False
        self._requests = ["trace"]
        self._namer = Namer()
        self._lines: list[Line] = []

    def add(self, call: Call) -> bool:
        """Queues a call, unless it names a block that has not been shown."""
        request = call.text
        if shown := call.shown_block:
            if (position := self.position(shown)) is None:
                return False
            request = request.replace(str(shown), f"@{position:x}")
        self.calls.append(call)
        self._requests.append(request)
        if self.one_by_one:
            self.flush()
        return True

    def flush(self) -> None:
        requests, self._requests = self._requests, []
        if self.over or not requests:
            return
        target, opening = self.target, requests[0] == "trace"
        if opening and self.one_by_one and len(requests) > 1:
            target.connection.ask(requests.pop(0) + "\n", 1, target.timeout)
            opening = False
        text = "\n".join(requests) + "\n"
        replies, death = target.connection.ask(text, len(requests), target.patience)
        if death:
            self.died = True
            self.lost = len(requests) - len(replies) > 1
            target.dies |= self.lost
            replies = [*(replies or ["ok"] * opening), death]
        for reply in replies[opening:]:
            self.replies.append(reply)
            if reply[:1] in "cfh" and ends_trace(reply):
                self.over, self.lost = True, self.lost and reply is death
                break

    @property
    def lines(self) -> list[Line]:
        """The calls answered so far, with their outcomes as a trace writes them."""
        done = len(self._lines)
        for call, reply in zip(self.calls[done:], self.replies[done:], strict=False):
            self._lines.append(Line(call, self._namer.outcome(call, reply)))
        return self._lines

    @property
    def lines_if_lost(self) -> list[Line]:
        """All the calls, with the death on the last, since it is not known which one it was."""
        *earlier, last = self.calls
        return [*map(Line, earlier), Line(last, self.replies[-1])]

    def position(self, address: Address) -> int | None:
        self.flush()
        return self._namer.position(address) if self.lines else None

    def block(self, address: Address) -> int | None:
        """The start of the block that `address` is named after, if the driver knows it."""
        for line, reply in zip(self.lines, self.replies, strict=False):
            if (line.outcome or "").startswith(f"{address.base}+") and (place := read_place(reply)):
                return place.block
        return None

    def name(self, position: int, block: int | None) -> Address:
        assert self.lines
        return self._namer.name(position if block is None else block, position)


def pinned(target: Target, play: Callable[[Dialogue], Result]) -> Result:
    """Plays a trace as a batch, and again call by call if the driver dies somewhere in it."""
    dialogue = Dialogue(target, one_by_one=target.dies)
    result = play(dialogue)
    return play(Dialogue(target, one_by_one=True)) if dialogue.lost else result
