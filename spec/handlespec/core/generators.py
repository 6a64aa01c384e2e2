"""Generators: what a family knows about random calls beyond the types of its operations."""

from collections.abc import Callable, Iterable
from typing import Any

from handlespec.core.boundaries import Tensor
from handlespec.core.calls import Call
from handlespec.core.palette import Palette
from handlespec.core.table import DESTROYED
from handlespec.core.world import FREED, World

_NO_TENSOR = Tensor("uint8", (0,))


class Progress:
    """A random trace so far. It is up to date after each call that a generator yields.

    It goes by the calls, and by no field of a record but `state`, since a user's table has
    records of its own.
    """

    def __init__(self, world: World, palette: Palette, crowd: int = 8) -> None:
        self.world, self.palette, self.rng = world, palette, palette.rng
        #: How many objects of a kind are wanted at once.
        self.crowd = crowd
        #: For generators to remember what they like.
        self.notes: dict[str, Any] = {}
        self._alive: dict[str, list[str]] = {}
        self._named: dict[str, int] = {}
        self._tensors: dict[str, Tensor] = {}
        #: The object of each kind that was made or chosen last, and how often it is chosen again.
        self._latest: dict[str, str] = {}
        self.focus = palette.one((0, 0.3, 0.6, 0.85))

    def fresh(self, letter: str) -> str:
        number = self._named[letter] = self._named.get(letter, -1) + 1
        return f"{letter}{number}"

    def alive(self, letter: str) -> list[str]:
        """Oldest first. The list is kept up to date, so copy it to change it."""
        return self._alive.setdefault(letter, [])

    def has_room(self, letter: str) -> bool:
        return len(self.alive(letter)) < self.crowd

    def pick(self, letters: str) -> str | None:
        """A living object with one of these letters."""
        palette = self.palette
        if len(letters) > 1:
            letters = palette.one([each for each in letters if self.alive(each)] or letters)
        if not (alive := self._alive.get(letters)):
            return None
        if letters not in self._latest or not palette.chance(self.focus):
            self._latest[letters] = palette.one(alive)
        return self._latest[letters]

    def dwell_on(self, name: str) -> None:
        """Makes it the likeliest pick, if it is alive."""
        if name in self.alive(name[0]):
            self._latest[name[0]] = name

    def any(self, letters: str) -> list[str]:
        """What `pick` gives, to loop over."""
        name = self.pick(letters)
        return [name] if name else []

    def tensor(self, name: str) -> Tensor:
        """The description that an object was given last."""
        return self._tensors.get(name, _NO_TENSOR)

    def note(self, call: Call) -> None:
        """Takes in a call that may have changed the world."""
        name = call.made or call.subject
        record = self.world.get(name)
        if record is None or record.state in (DESTROYED, FREED):
            if not call.made and name in (alive := self.alive(name[0])):
                alive.remove(name)
                self._latest.pop(name[0], None)
            return
        if call.made:
            self.alive(name[0]).append(name)
            self._latest[name[0]] = name
        if (shape := call.args.get("shape")) is not None:
            dtype = call.args.get("dtype") or self.tensor(call.names[-1]).dtype
            self._tensors[name] = Tensor(dtype, shape)
        elif len(call.names) > 1 and call.names[-1] in self._tensors:
            self._tensors[name] = self._tensors[call.names[-1]]


#: Yields a few related calls. Those that the specification does not allow are passed over. A call
#: that ends in ` ...` has its other arguments drawn by their types.
CallGenerator = Callable[[Progress], Iterable[str]]


def in_place_of(*ops: str) -> Callable[[CallGenerator], CallGenerator]:
    """Marks a generator that makes these operations too, so that they are not drawn by chance."""

    def mark(generator: CallGenerator) -> CallGenerator:
        vars(generator)["ops"] = ops
        return generator

    return mark


def ops_of(generator: CallGenerator) -> tuple[str, ...]:
    """The operations that a generator stands in for, beginning with any of its own name."""
    return (generator.__name__, *getattr(generator, "ops", ()))
