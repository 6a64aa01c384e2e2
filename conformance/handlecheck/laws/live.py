"""One trace on an implementation, by a caller who keeps every duty."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from handlecheck.compare.dialogue import Dialogue
from handlecheck.compare.lockstep import failures_in
from handlecheck.model.failure import Failure, Oracle
from handlecheck.model.lawful import Referee, failure_of, own_memory
from handlecheck.model.places import read_place
from handlecheck.targets.greeting import Offer
from handlecheck.targets.target import Target
from handlespec import Address
from handlespec.core.caller import COMMON_OPS, END
from handlespec.core.calls import Call
from handlespec.laws import laws_of
from handlespec.laws.contract import Contract
from handlespec.laws.monitor import Breach, Topic


def is_offered(call: Call, offer: Offer) -> bool:
    dtype = call.args.get("dtype")
    known = call.op.name in offer.ops or call.op in COMMON_OPS
    return known and (not dtype or dtype in offer.dtypes)


class Trial:
    """What the caller may do next depends on the outcomes, so only looks are sent in batches."""

    def __init__(self, book: Contract, dialogue: Dialogue, referee: Referee) -> None:
        self._book, self.dialogue, self.referee = book, dialogue, referee
        self._offer = dialogue.target.offer
        #: The calls made. One on a mapped address names it by its tensor, as `h0/0+4`, which
        #: stays true while shrinking takes other blocks away.
        self.calls: list[Call] = []
        #: The situation of each call that has been judged.
        self.situations: list[Topic] = []
        self.breach: Breach | None = None
        self.stops_at_breach = True
        self.probes_made = 0
        #: Situations in which no call is made.
        self.shunned: Callable[[Topic], bool] = lambda _: False
        self._watched: list[Call] = []
        self._mapped: dict[str, tuple[int, int | None]] = {}
        self._probes = {"": self._offer.family.probes_of("")}

    @property
    def over(self) -> bool:
        return bool(self.breach) or self.dialogue.over or self.calls[-1:] == [END]

    def add(self, call: Call, queued: bool = False) -> bool:
        """Makes the call, unless it would break a duty or the target lacks it."""
        if call.op.name in self._book.ignored or not is_offered(call, self._offer):
            return False
        namings = self._namings(call) if call.shown_block else (call, call, call)
        if self.over or not namings:
            return False
        kept, sent, watched = namings
        monitor = self.referee.monitor(watched)
        if monitor.duty and not queued and len(self.situations) < len(self.calls):
            self.settle()  # A probe that is still unanswered may show that the call is safe.
            return self.add(call) if len(self.situations) == len(self.calls) else False
        if monitor.duty or (call is not END and (monitor.lost or self.shunned(monitor.situation))):
            return False
        self.calls.append(kept)
        self._watched.append(watched)
        self.dialogue.add(sent)
        if self.dialogue.one_by_one or not (queued or call.op.name in self._book.looks):
            self.settle()
        return True

    def add_and_probe(self, call: Call) -> bool:
        """Then asks what each object shows, wherever the duties allow."""
        if not self.add(call):
            return False
        if call.made in self.referee.world:
            self._probes[call.made] = self._offer.family.probes_of(call.made)
            self.introduce(call)
        if call.op.name not in self._book.looks and not call.op.access:
            for name, probes in self._probes.items():
                if not name or name in self.referee.world:
                    self.probes_made += sum(self.add(probe, queued=True) for probe in probes)
        return True

    def introduce(self, made: Call) -> None:
        for text in self._book.introductions if made.op not in COMMON_OPS else ():
            self.probes_made += self.add(self._offer.family.call(text.format(made.made)))

    def settle(self) -> None:
        self.dialogue.flush()
        if self.dialogue.lost:
            return
        done = len(self.situations)
        # Reading the lines refuses any reply that the protocol does not allow.
        for line, call, reply in zip(
            self.dialogue.lines[done:], self._watched[done:], self.dialogue.replies[done:],
            strict=False,
        ):  # fmt: skip
            if self.breach:
                return
            monitor = self.referee.monitor(call)
            self.situations.append(monitor.situation)
            if place := reply[0] == "@" and read_place(reply):
                self._mapped[f"{call.subject}/0"] = place.position, place.block
            breach = self.referee.judge(monitor, reply if place else line.outcome or "")
            self.breach = breach if self.stops_at_breach else None

    def shown(self) -> str | None:
        """The place in its own memory that the implementation gave last."""
        self.settle()
        outcome = "" if self.over or not self.calls else self.dialogue.lines[-1].outcome or ""
        return outcome.split()[0] if outcome.startswith("m") else None

    def failure(self) -> Failure | None:
        self.settle()
        if not self.breach:
            return None
        count = len(self.situations)
        failure = failure_of(self.calls[:count], self.dialogue.lines[:count], self.breach)
        failure.output = self.dialogue.target.connection.output
        return failure

    def _namings(self, call: Call) -> tuple[Call, Call, Call] | None:
        """A call on a mapped address: as it is kept, as it is sent, and as the laws see it."""
        self.settle()
        address = call.shown_block
        assert address
        if address.base in self._mapped:
            start, block = self._mapped[address.base]
            position = start + address.offset
            kept, sent = call, call.with_address(self.dialogue.name(position, block))
        elif (found := self.dialogue.position(address)) is not None:
            owners = [key for key, (start, _) in self._mapped.items() if start == found]
            position, sent = found, call
            kept = call.with_address(Address(owners[-1])) if owners else call
        else:
            return None
        return kept, sent, call.with_address(own_memory(position))


def dutiful(target: Target, calls: Sequence[Call]) -> list[Call]:
    """Those of `calls` that break no duty, given how this target answers."""
    book = laws_of(target.offer.family)
    trial = Trial(book, Dialogue(target), Referee(book, {}))
    trial.stops_at_breach = False
    return [
        call
        for call in calls
        if call.op.name in book.ignored or not is_offered(call, target.offer) or trial.add(call)
    ]


@dataclass
class Lawfulness(Oracle):
    """The oracle for an implementation against the laws."""

    book: Contract
    target: Target
    profile: dict[Topic, str] = field(default_factory=dict)
    #: The traces that failed while the profile was being found.
    suspects: list[list[Call]] = field(default_factory=list)

    def begin(self, dialogue: Dialogue, learns: bool = False) -> Trial:
        return Trial(self.book, dialogue, Referee(self.book, self.profile, learns))

    def failures(self, calls: Sequence[Call]) -> Iterator[Failure]:
        def play(dialogue: Dialogue) -> Failure | None:
            trial = self.begin(dialogue)
            for call in calls:
                trial.add(call)
            return trial.failure()

        return failures_in(self.target, play)

    def first_sign(self, calls: Sequence[Call]) -> Failure | None:
        """None, since a probe might break another law and so hide this breach."""
        return None
