"""Planning one trace by specifications, which say what may be called and what is due."""

from collections.abc import Callable, Sequence

from handlecheck.engine.plan import Plan
from handlecheck.engine.steering import Steering
from handlespec import Address, Spec
from handlespec.core.caller import END
from handlespec.core.calls import Call
from handlespec.core.outcomes import Pointer
from handlespec.core.step import Freed, Step
from handlespec.core.table import DEFINED, DESTROYED, MISUSE, UNDEFINED
from handlespec.core.values import Space
from handlespec.core.world import World, Writes, commit, forget_freed

Asks = Callable[[Call], bool]

_EVENTS_KEPT, _SMALL_WORLD = 16, 300


class Planner:
    def __init__(self, guide: Spec, asks: Asks, misuse: bool, steering: Steering | None) -> None:
        self.guide, self._asks, self._steering = guide, asks, steering
        self._most = MISUSE if misuse else DEFINED
        self.world: World = {}
        self.steps: list[Step] = []
        #: Every call that was proposed, made or not. The laws may allow what the guide does not.
        self.proposed: list[Call] = []
        self.probed = False
        #: The trace has ended, or the process is due to have.
        self.over = False
        #: No call will refer to a pool's block after that has been freed.
        self.forgetful = False
        self._is_call: list[bool] = []
        self._makers: dict[str, Call] = {}
        self._probes: dict[str, list[Call]] = {"": guide.probes_of("")}
        #: The own memory that each object showed last, which is what `h0+4` refers to.
        self._shown: dict[str, Address] = {}
        self._events = 0

    @property
    def calls(self) -> list[Call]:
        """Those that were made, without the probes."""
        return [step.call for step, made in zip(self.steps, self._is_call, strict=True) if made]

    def add(self, call: Call) -> Step | None:
        """Makes the call, if it may be made."""
        if not self._considers(call):
            return None
        step, writes = self._predict(call)
        if step.status > self._most or self._is_avoided(step):
            return None
        self._take(step, writes, True)
        return step

    def look(self, call: Call) -> Step | None:
        """Makes the call as a probe, if it is defined and changes nothing."""
        self.proposed.append(call)
        return self._look(call)

    def _look(self, call: Call) -> Step | None:
        if self.over or not self._asks(call):
            return None
        step, writes = self._predict(call)
        if not _is_quiet(step, writes):
            return None
        self._take(step, (), False)
        return step

    def probe(self) -> None:
        """Asks what each live object shows."""
        self.probed = True
        for name, probes in list(self._probes.items()):
            if name and getattr(self.world.get(name), "state", DESTROYED) == DESTROYED:
                del self._probes[name]
                continue
            for call in probes:
                self._look(call)

    def plan(self) -> Plan:
        return Plan([self.steps], self._is_call)

    def _considers(self, call: Call) -> bool:
        self.proposed.append(call)
        if self.over or self._asks(call):
            return not self.over
        # What follows a refusal that cannot be arranged could take gigabytes.
        self.over = call.op.name == "fail"
        return False

    def _predict(self, call: Call) -> tuple[Step, Writes]:
        if call is END:
            return self.guide.step(dict(self.world), call), ()
        if not (address := call.address):
            return self.guide.predict(self.world, call)
        if shown := self._shown.get(address.base):
            address = Address(shown.base, shown.offset + address.offset)
        # Beyond a buffer's end lies anything at all, so no driver could name such an address.
        if not 0 <= address.offset <= getattr(self.world.get(address.base), "size", -1):
            return Step(call, "undefined", UNDEFINED, ()), ()
        if not shown:
            return self.guide.predict(self.world, call)
        step, writes = self.guide.predict(self.world, call.with_address(address))
        return Step(call, step.outcome, step.status, step.rows, step.events), writes

    def _is_avoided(self, step: Step) -> bool:
        if not (self._steering and self._steering.score):
            return False
        return self._steering.avoids(step, self._makers.get(step.call.subject))

    def _take(self, step: Step, writes: Writes, is_call: bool) -> None:
        call, due = step.call, step.outcome
        if writes:
            commit(self.world, writes)
            if step.events:
                self._note_events(step)
        self.steps.append(step)
        self._is_call.append(is_call)
        self.over = step.fatal or call is END
        if type(due) is Pointer:
            if call.names and due.address.space is Space.BLOCK:
                self._shown[call.names[0]] = due.address
        elif call.made:
            self._makers[call.made] = call
            self._probes[call.made] = self.guide.probes_of(call.made)

    def _note_events(self, step: Step) -> None:
        """Now and then lets the keys of freed blocks come round, which makes a long loop cheap."""
        self._events += len(step.events)
        if self.forgetful and not step.call.names and type(step.events[0]) is Freed:
            # If the pools get the same keys in every run, the memo knows each run.
            freed = {event[0] for event in step.events}
            self._shown = {k: at for k, at in self._shown.items() if at.base not in freed}
            self._events += _SMALL_WORLD
        if self._events > _EVENTS_KEPT + len(self.world):
            self._events = 0
            forget_freed(self.world, [address.base for address in self._shown.values()])


class PairPlanner(Planner):
    """For two guides. It passes over what neither allows, and stops at what only one does."""

    def __init__(
        self, guides: Sequence[Spec], asks: Asks, misuse: bool, steering: Steering | None
    ) -> None:
        super().__init__(guides[0], asks, misuse, steering)
        self._other = Planner(guides[1], asks, misuse, None)

    def add(self, call: Call) -> Step | None:
        if not self._considers(call):
            return None
        mine, theirs = self._predict(call), self._other._predict(call)
        statuses = {mine[0].status, theirs[0].status}
        both = max(statuses) <= self._most
        either = min(statuses) <= self._most or statuses == {MISUSE, UNDEFINED}
        # No recording says what the optional operations and foreign addresses do at the edges.
        needs_both = call.op.optional or call.shown_block
        if not (both if needs_both else either) or self._is_avoided(mine[0]):
            return None
        self._take(*mine, True)
        self._other._take(*theirs, True)
        self.over = self.over or self._other.over or not both
        return mine[0]

    def _look(self, call: Call) -> Step | None:
        theirs = self._other._predict(call)
        if not (_is_quiet(*theirs) and (step := super()._look(call))):
            return None
        self._other._take(*theirs, False)
        return step

    def plan(self) -> Plan:
        return Plan([self.steps, self._other.steps], self._is_call)


def _is_quiet(step: Step, writes: Writes) -> bool:
    return step.status == DEFINED and not step.fatal and not writes
