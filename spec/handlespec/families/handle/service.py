"""A long service life: a caller keeps one random routine after another, and breaks each.

What one routine builds up, such as a count, a plan or a freed slot, is there for all that follow.
The calls use few values, so that the specification's memo knows most of their steps.
"""

from collections.abc import Callable, Iterable, Iterator

from handlespec.core.boundaries import Tensor, data
from handlespec.core.palette import Palette
from handlespec.families.handle.roster import Roster

#: The calls of one part of a routine, in the round with this number.
Action = Callable[[int], Iterable[str]]
#: The same, for the handle with this name.
Treatment = Callable[[str, int], Iterable[str]]
#: The handle that an action is on in a round, or "".
Choice = Callable[[int], str]

#: The least and the most bytes of each tensor in play.
_SIZES = ((1, 32), (16, 128), (64, 200), (100, 600), (1025, 3000))
_BUFFER = 1 << 15
_EVER_NEW = [f"u0+{256 * place} malloc" for place in range(64)]
#: These end an import, or are refused.
_ODD = (*["null malloc", "u0+1 malloc", "u0+4 malloc"] * 2, "u0+2 malloc", "null dmabuf")
_USES = (
    *[("copy_in", "copy_out")] * 4,
    *(("copy_out", "copy_in"), ("copy_in",), ("copy_out",), ("map",), ("map", "unmap")),
)
_ROUNDS = (3, 5, 7, 9, 13, 13, 18, 18, 26, 34)
#: A new handle costs as much as fifty calls on an old one. A routine that has made the first
#: number is not kept again, and one that has made the second is cut short.
_SOME_HANDLES, _MANY_HANDLES = 8, 24


def service(palette: Palette) -> Iterator[str]:
    """It never ends."""
    caller = _Caller(palette)
    yield f"buffer u0 size={_BUFFER}"
    for _ in range(palette.one((1, 2, 4))):
        yield from caller.arrival()(0)
    while True:
        yield from caller.odd_calls(palette.one((0, 1, 3, 8)))
        yield from caller.routine()


class _Caller:
    """A method that gives an `Action` draws its values once, for all the rounds."""

    def __init__(self, palette: Palette) -> None:
        self._palette, self._one, self._chance = palette, palette.one, palette.chance
        self._tensors = palette.shared("tensors", lambda: [palette.within(*s) for s in _SIZES])
        self._offsets = palette.shared("offsets", lambda: palette.rng.sample(range(0, 4096, 8), 3))
        self._roster = Roster(palette, crowd=self._one((3, 5, 5, 8, 12)))
        #: The handle that most of the present routine is about.
        self._focus = self._any_choice()
        weights = {
            self.arrival: 3, self._departure: 3, self._visit: 1, self._plan: 1, self._storage: 2,
            self._loan: 5, self._use: 4, self._run: 2, self._turn: 1,
        }  # fmt: skip
        self._kinds = [k for k, n in weights.items() for _ in range(n * self._one((1, 1, 3)))]

    def routine(self) -> Iterator[str]:
        """A few actions over and over, and then a break. That may come again, with another."""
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
        for _ in range(self._one((1, 2, 4))):
            for number in range(self._one(_ROUNDS)):
                for action in body:
                    yield from action(number)
                if len(roster.tensors) > made + _MANY_HANDLES:
                    break
            if self._chance(0.4):  # One of its own actions, with other values.
                yield from self._one(kinds)()(number)
            else:
                yield from self.odd_calls(self._one((1, 1, 2, 3)))
            yield from self._inspection()
            if len(roster.tensors) > made + _SOME_HANDLES:
                break

    def odd_calls(self, count: int) -> Iterator[str]:
        for _ in range(count):
            yield from self._one(self._kinds)()(self._palette.below(6))

    def _inspection(self) -> Iterator[str]:
        roster = self._roster
        if self._chance(0.4):
            yield from roster.running(False)
        yield from roster.running(True)
        yield from (f"map {name}" for name in roster.alive)
        for name in {self._focus(0): 0, self._one(roster.alive): 0} if roster.alive else ():
            size = roster.tensors[name].size
            yield from (f"copy_out {name}", f"copy_in {name} {data(size, self._palette.below(3))}")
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
        roster, tensor, way = self._roster, self._one(self._tensors), self._palette.below(10)
        is_pooled, is_allocated = way < 5, 0 < way < 8
        kind = "managed" if is_pooled else self._one(("managed", "importable"))
        lend = self._lending(odd=False) if self._chance(0.6 if way > 7 else 0.3) else None
        use = self._using() if self._chance(0.4) else None
        is_lent_first, is_mapped = self._chance(0.25), self._chance(0.7)

        def arrive(number: int) -> Iterator[str]:
            was_running = roster.is_running
            yield from roster.new(tensor, kind)
            name = roster.alive[-1]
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

    def _visit(self) -> Action:
        arrive = self.arrival()

        def visit(number: int) -> Iterator[str]:
            yield from arrive(number)
            yield from self._roster.destroy(self._roster.alive[-1])

        return visit

    def _plan(self) -> Action:
        """Lifetimes that overlap, so that several pools are on offer after them."""
        roster, order = self._roster, self._one((1, -1))
        tensors: list[Tensor] = [self._one(self._tensors) for _ in range(self._one((2, 2, 3, 4)))]

        def plan(_: int) -> Iterator[str]:
            for tensor in tensors:
                yield from roster.new(tensor, "managed")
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
        """Of one address, of a few in turn, or of ever new ones."""
        good = [f"u0+{offset} malloc" for offset in self._palette.rng.sample(self._offsets, 3)]
        if odd:
            wrong_source = good[0].replace("malloc", "dmabuf")
            turns = [self._one((*_ODD, wrong_source)), *good[: self._palette.below(2)]]
        else:
            turns = self._one((good[:1], good[:1], good[:2], good[:2], good, _EVER_NEW))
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
            fill = f"copy_in {name} {data(self._roster.tensors[name].size, number % contents)}"
            return [fill if op == "copy_in" else f"{op} {name}" for op in ops]

        return use
