"""One trace on one driver, for calls that cannot simply go in a batch."""

from collections.abc import Sequence

from handlecheck.model.places import Namer, read_place
from handlecheck.targets.greeting import Offer
from handlecheck.targets.target import Connection
from handlespec.core.calls import Call
from handlespec.core.outcomes import UNSUPPORTED, ends_trace
from handlespec.core.traces import Line
from handlespec.core.values import Space


class Session:
    """It waits for replies where a call names an address that only they can give."""

    def __init__(self, connection: Connection, offer: Offer, patience: float) -> None:
        self._connection, self._offer, self._patience = connection, offer, patience
        self.calls: list[Call] = []
        self.replies: list[str] = []
        self.over = self.died = False
        #: The driver died with several calls unanswered, so which one killed it is not known.
        self.lost = False
        self._requests = ["trace"]
        self._namer = Namer()
        self._lines: list[Line] = []
        self._last_shown: dict[str, int] = {}

    def play(self, calls: Sequence[Call], one_by_one: bool = False, probe: bool = True) -> None:
        """Up to a call that names a block that was not shown.

        Unless it is to `probe` the driver, that is sent nothing that it does not offer.
        """
        for call in calls:
            if one_by_one:
                self._flush()
            request = self._request(call) if probe or self._offer.takes(call) else UNSUPPORTED
            if self.over or not request:
                break
            self.calls.append(call)
            if request in (UNSUPPORTED, "skipped"):
                self._flush()
                self.replies += [] if self.over else [request]
            else:
                self._requests.append(request)
        self._flush()

    @property
    def lines(self) -> list[Line]:
        """The calls answered so far, with their outcomes as a trace writes them."""
        done = len(self._lines)
        for call, reply in zip(self.calls[done:], self.replies[done:], strict=False):
            self._lines.append(Line(call, self._namer.outcome(call, reply)))
            if call.names and (place := read_place(reply)):
                self._last_shown[call.names[0]] = place.position
        return self._lines

    def _request(self, call: Call) -> str | None:
        if not (address := call.shown_block) or is_self_contained(call, self._offer):
            return call.text
        self._flush()
        if not self.lines:
            return None
        if address.space is Space.SHOWN:
            position = self._namer.position(address)
        elif address.base in self._last_shown:
            position = self._last_shown[address.base] + address.offset
        else:
            return "skipped"
        return None if position is None else call.text.replace(str(address), f"@{position:x}")

    def _flush(self) -> None:
        requests, self._requests = self._requests, []
        if self.over or not requests:
            return
        opening = requests[0] == "trace"
        text = "\n".join(requests) + "\n"
        replies, death = self._connection.ask(text, len(requests), self._patience)
        if death:
            self.died, self.lost = True, len(requests) - len(replies) > 1
            replies = [*(replies or ["ok"] * opening), death]
        for reply in replies[opening:]:
            self.replies.append(reply)
            if ends_trace(reply):
                self.over, self.lost = True, self.lost and reply is death
                break


def is_self_contained(call: Call, offer: Offer) -> bool:
    """Whether the driver can make the call as it is written."""
    address = call.shown_block
    return not address or (address.space is Space.REFERENCE and "references" in offer.accepts)


def converse(
    connection: Connection, offer: Offer, calls: Sequence[Call], patience: float,
    one_by_one: bool = False, probe: bool = True,
) -> Session:  # fmt: skip
    """Plays a trace, and again call by call if the driver dies somewhere in it."""
    session = Session(connection, offer, patience)
    session.play(calls, one_by_one, probe)
    return converse(connection, offer, calls, patience, True, probe) if session.lost else session
