"""The laws applied to one trace of calls and outcomes, live or recorded."""

from collections import Counter
from collections.abc import Sequence

from handlecheck.model.contents import Contents, bytes_agree
from handlecheck.model.failure import Failure, symptom_of
from handlecheck.model.places import read_place
from handlespec import Address
from handlespec.core import outcomes
from handlespec.core.calls import Call
from handlespec.core.traces import Line
from handlespec.core.values import read_address
from handlespec.core.world import World, commit
from handlespec.laws import terms
from handlespec.laws.contract import Contract
from handlespec.laws.monitor import Breach, Monitor, Spot, Topic

#: Before a law's name, where a trace has the outcome that was due.
LAW = "law "


def own_memory(position: int) -> Address:
    """All of it lies on one line, so blocks, arenas and untracked memory are judged alike."""
    return Address("m", position)


def _seen(call: Call, outcome: str) -> str | Spot:
    if call.op.returns is not outcomes.read_place:
        return outcome
    if place := read_place(outcome):
        return Spot(own_memory(place.position), place.freed, place.short, place.misaligned)
    where, *marks = outcome.split()
    if where[0] == "u" and where[1:2].isdigit() and (address := read_address(where)):
        return Spot(address, *(mark in marks for mark in outcomes.MARKS))
    return outcome


class Referee:
    def __init__(
        self,
        book: Contract,
        profile: dict[Topic, str],
        learns: bool = False,
        applied: Counter[str] | None = None,
    ) -> None:
        """If it `learns`, the first choice in each matter is added to the `profile`."""
        self._book, self._profile, self._learns = book, profile, learns
        self.world: World = {}
        self._contents = Contents()
        #: How often each law was put to the test.
        self.applied = Counter[str]() if applied is None else applied
        #: False once the caller has strayed, after which a choice says nothing.
        self.choices_count = terms.PROFILE in book.laws

    def monitor(self, call: Call) -> Monitor:
        """Says which duty the call would break. Nothing changes yet."""
        return self._book.monitor(self.world, call)

    def judge(self, monitor: Monitor, outcome: str) -> Breach | None:
        monitor.observe(_seen(monitor.call, outcome))
        commit(self.world, monitor.world.writes.items())
        self._judge_bytes(monitor, outcome)
        self.judge_choices(monitor)
        self.applied.update({law.name for law in monitor.applied})
        return next((breach for breach in monitor.breaches if not breach.law.hazard), None)

    def judge_choices(self, monitor: Monitor) -> None:
        for topic, choice in monitor.choices if self.choices_count else ():
            if topic in self._profile:
                reason = f"it chose otherwise before ({topic[0]})"
                monitor.check(terms.PROFILE, self._profile[topic] == choice, reason)
            elif self._learns and all(breach.law.hazard for breach in monitor.breaches):
                self._profile[topic] = choice

    def _judge_bytes(self, monitor: Monitor, outcome: str) -> None:
        for (storage,) in monitor.forgotten:
            self._contents.forget(storage)
        for address, data in monitor.writes:
            self._contents.write(address, data)
        if (transfer := monitor.transfer) and transfer.data is None:
            due = "".join(map(self._contents.read, transfer.spans))
            if due.strip("?"):
                monitor.check(transfer.law, bytes_agree(due, outcome), "those are not the bytes")


def failure_of(
    calls: Sequence[Call], lines: Sequence[Line], breach: Breach, blame: str = ""
) -> Failure:
    """The last of `lines` is the breach."""
    law, last = breach.law, lines[-1]
    expected = [*(line.outcome or "" for line in lines[:-1]), LAW + law.name]
    why = f"{breach.reason} ({law.name}{blame})"
    symptom = symptom_of(last.call.op, expected[-1], last.outcome or "", why)
    rule = f"{law.name}: {law.statement.replace(';', ', and')}"
    return Failure(list(calls), list(lines), expected, symptom, rule)
