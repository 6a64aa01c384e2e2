"""A long service life: a caller keeps one random routine after another, and breaks each.

What one routine builds up, such as a count, a plan or a freed slot, is there for all that follow.
A caller with few values is quick, since the specification's memo knows most of its steps. One with
ever new values fills the tables and size classes that an implementation keeps.
"""

from collections.abc import Callable, Iterable, Iterator

from handlespec.core.palette import Palette
from handlespec.families.handle.roster import Roster
from handlespec.families.handle.stock import BUFFER, Stock

#: The calls of one part of a routine, in the round with this number.
Action = Callable[[int], Iterable[str]]
#: The same, for the handle with this name.
Treatment = Callable[[str, int], Iterable[str]]
#: The handle that an action is on in a round, or "".
Choice = Callable[[int], str]

_USES = (
    *[("copy_in", "copy_out")] * 4,
    *(("copy_out", "copy_in"), ("copy_in",), ("copy_out",), ("map",), ("map", "unmap")),
)
_QUESTIONS = ("shape", "strides", "strides", "import_flags")
_LARGEST_COPY = 1 << 13
_ROUNDS = (3, 5, 7, 9, 13, 13, 18, 18, 26, 34)
#: New handles are dear. A routine that has made the first number is not kept again, and one that
#: has made the second is cut short.
_SOME_HANDLES, _MANY_HANDLES = 8, 32


def service(palette: Palette) -> Iterator[str]:
    """It never ends."""
    caller = _Caller(palette)
    yield BUFFER
    for _ in range(palette.one((1, 2, 4))):
        yield from caller.arrival()(0)
    while True:
        yield from caller.routine()


class _Caller:
    """A method that gives an `Action` draws its values once, for all the rounds."""

    def __init__(self, palette: Palette) -> None:
        self._palette, self._one, self._chance = palette, palette.one, palette.chance
        self._stock = Stock(palette)
        crowds = (4, 6, 10, 16, 40, 70) if self._stock.is_varied else (3, 5, 5, 8, 12)
        self._roster = Roster(palette, self._one(crowds))
        #: The handle that most of the present routine is about.
        self._focus = self._any_choice()
        weights = {
            self.arrival: 3, self._departure: 3, self._visit: 1, self._plan: 1, self._storage: 2,
            self._loan: 5, self._use: 4, self._run: 2, self._turn: 1, self._question: 1,
        }  # fmt: skip
        if self._stock.is_varied:
            weights |= {self.arrival: 6, self._plan: 2, self._influx: 1, self._exodus: 1}
        self._kinds = [k for k, n in weights.items() for _ in range(n * self._one((1, 1, 3)))]

    def routine(self) -> Iterator[str]:
        """Odd calls, a few actions over and over, and a break. The last two may come again."""
        yield from self._odd_calls(self._one((0, 1, 3, 8)) * (3 if self._stock.is_varied else 1))
        roster, self._focus = self._roster, self._any_choice()
        themes = (self._use, self._loan), (self._use,), (self._visit, self._plan, self._use)
        theme = self._one((self._kinds, self._kinds, themes[0], *themes))
        kinds = [self._one(theme) for _ in range(self._one((1, 2, 2, 3, 4)))]
        body = [kind() for kind in kinds]
        if self._loan in kinds and self._chance(0.5):
            body.append(self._use())
        if self._chance(0.5):
            body.insert(0, self._run())
        made = len(roster.tensors)
        for _ in range(1 if self._stock.is_varied else self._one((1, 2, 4))):
            for number in range(self._one(_ROUNDS)):
                for action in body:
                    yield from action(number)
                if len(roster.tensors) > made + _MANY_HANDLES:
                    break
            if self._chance(0.4):  # One of its own actions, with other values.
                yield from self._one(kinds)()(number)
            else:
                yield from self._odd_calls(self._one((1, 1, 2, 3)))
            yield from self._inspection()
            if len(roster.tensors) > made + _SOME_HANDLES:
                break

    def _odd_calls(self, count: int) -> Iterator[str]:
        for _ in range(count):
            yield from self._one(self._kinds)()(self._palette.below(6))

    def _inspection(self) -> Iterator[str]:
        roster = self._roster
        if self._chance(0.4):
            yield from roster.running(False)
        yield from roster.running(True)
        yield from (f"map {name}" for name in roster.alive)
        if not roster.alive:
            return
        yield from self._question_of(roster.alive[0])
        for name in dict.fromkeys((self._focus(0), self._one(roster.alive))):
            if (size := roster.tensors[name].size) <= _LARGEST_COPY:
                content = self._stock.content(size, self._palette.below(3))
                yield from (f"copy_out {name}", f"copy_in {name} {content}")
                yield f"peek {name}+0 size={size}" if self._chance(0.3) else f"copy_out {name}"

    def _any_choice(self) -> Choice:
        """One handle while it lives, the newest, or each in turn."""
        alive, way = self._roster.alive, self._palette.below(10)
        place = self._palette.below(len(alive))
        kept = alive[place] if way < 6 and alive else ""

        def choose(number: int) -> str:
            if kept in alive or not alive:
                return kept if alive else ""
            return alive[-1 if way < 9 else (place + number) % len(alive)]

        return choose

    def _on_a_handle(self, treat: Treatment) -> Action:
        choose = self._focus if self._chance(0.65) else self._any_choice()
        return lambda number: treat(name, number) if (name := choose(number)) else ()

    def _run(self) -> Action:
        return lambda _: [*self._roster.running(False), *self._roster.running(True)]

    def _turn(self) -> Action:
        return lambda _: self._roster.running(not self._roster.is_running)

    def arrival(self) -> Action:
        """A new handle, which may be given a pool or storage, be lent memory, and be used."""
        roster, tensors, way = self._roster, self._stock.tensors(), self._palette.below(10)
        is_pooled, is_allocated = way < 5, 1 < way < 8
        kind = "importable" if self._chance(0.15 if is_pooled else 0.5) else "managed"
        lend = self._lending(odd=False) if self._chance(0.6 if way > 7 else 0.3) else None
        use = self._using() if self._chance(0.4) else None
        is_lent_first, is_mapped = self._chance(0.25), self._chance(0.7)
        is_asked = self._stock.is_varied and self._chance(0.5)

        def arrive(number: int) -> Iterator[str]:
            was_running = roster.is_running
            yield from roster.new(tensors(), kind)
            name = roster.alive[-1]
            yield from self._question_of(name) if is_asked else ()
            loan = list(lend(name, number)) if lend else []
            yield from loan if is_lent_first else ()
            yield from roster.manage(name) if is_pooled else ()
            yield from roster.allocate(name) if is_allocated else ()
            yield from () if is_lent_first else loan
            yield from roster.running(was_running or bool(use))
            yield from use(name, number) if use else [f"map {name}"] * is_mapped

        return arrive

    def _departure(self) -> Action:
        return self._on_a_handle(lambda name, _: self._roster.destroy(name))

    def _influx(self) -> Action:
        """Handles of a sort or two come, until there is no room for more."""
        roster, arrivals = self._roster, (self.arrival(), self.arrival())

        def fill(_: int) -> Iterator[str]:
            for number in range(min(roster.crowd - len(roster.alive), _MANY_HANDLES)):
                yield from self._one(arrivals)(number)

        return fill

    def _exodus(self) -> Action:
        """Most handles go at once: the oldest, the newest or any."""
        roster, order = self._roster, self._one((1, -1, 0))

        def leave(_: int) -> Iterator[str]:
            names = roster.alive[::order] if order else self._palette.shuffled(roster.alive)
            for name in names[: -self._one((1, 2, 5))] if len(names) > roster.crowd * 0.6 else ():
                yield from roster.destroy(name)

        return leave

    def _question(self) -> Action:
        return self._on_a_handle(lambda name, _: self._question_of(name))

    def _question_of(self, name: str) -> list[str]:
        return [f"{self._one(_QUESTIONS)} {name}"]

    def _visit(self) -> Action:
        arrive = self.arrival()

        def visit(number: int) -> Iterator[str]:
            yield from arrive(number)
            yield from self._roster.destroy(self._roster.alive[-1])

        return visit

    def _plan(self) -> Action:
        """Lifetimes that overlap, so that several pools are on offer after them."""
        roster, order = self._roster, self._one((1, -1))
        kinds = [self._stock.tensors() for _ in range(self._one((2, 2, 3, 4)))]

        def plan(_: int) -> Iterator[str]:
            for tensors in kinds:
                yield from roster.new(tensors(), "managed")
                yield from roster.manage(roster.alive[-1])
            for name in roster.unfinished[::order]:
                yield from roster.allocate(name)

        return plan

    def _storage(self) -> Action:
        roster, may_manage = self._roster, self._chance(0.3)

        def store(name: str, _: int) -> list[str]:
            manages = may_manage and name not in roster.pooled
            return roster.manage(name) if manages else roster.allocate(name)

        return self._on_a_handle(store)

    def _loan(self) -> Action:
        return self._on_a_handle(self._lending(odd=self._chance(0.5)))

    def _lending(self, odd: bool) -> Treatment:
        turns = self._stock.addresses(odd)
        if len(turns) == 2 and self._chance(0.25):
            return lambda name, _: [f"import {name} {each}" for each in turns]
        ops = ("can_import", "import") if self._chance(0.1) else ("import",)
        return lambda name, number: [f"{op} {name} {turns[number % len(turns)]}" for op in ops]

    def _use(self) -> Action:
        roster, use = self._roster, self._using()

        def use_one(name: str, number: int) -> Iterator[str]:
            yield from roster.running(True) if name in roster.pooled else ()
            yield from use(name, number)

        if self._chance(0.15):
            return lambda number: (call for name in roster.alive for call in use_one(name, number))
        return self._on_a_handle(use_one)

    def _using(self) -> Treatment:
        ops, contents = self._one(_USES), self._one((1, 3, 3))

        def use(name: str, number: int) -> list[str]:
            if (size := self._roster.tensors[name].size) > _LARGEST_COPY:
                return [f"map {name}"]
            return [
                f"{op} {name} {self._stock.content(size, number % contents)}"
                if op == "copy_in"
                else f"{op} {name}"
                for op in ops
            ]

        return use
