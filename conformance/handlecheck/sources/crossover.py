"""Traces that no one scope holds: two walks woven together, on other objects and other arguments.

A scope keeps its states few by leaving most of the family out, so a fault that takes a move *and*
an alignment, or two data types, lies between scopes.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from random import Random
from typing import Any

from handlespec.core.caller import END
from handlespec.core.calls import Call, Param
from handlespec.core.values import ELEMENT_BYTES, tensor_bytes

_OBJECTS = 3
_CHANGED_SHARES = (0.1, 0.25, 0.5)
_QUESTIONS = 6


class Blender:
    def __init__(self, walks: Sequence[Sequence[Call]], rng: Random) -> None:
        self._walks, self._rng = walks, rng
        calls = list(dict.fromkeys(call for walk in walks for call in walk))
        self._seen: dict[object, dict[Any, None]] = defaultdict(dict)
        for call in calls:
            for param in call.op.params:
                self._seen[param.name, param.type][call.args[param.name]] = None
        #: Calls that only ask something.
        self._questions = [call for call in calls if call.op.returns]
        #: The letters of objects that a walk may have several of, other than the caller's buffers.
        self._several = {call.made[0] for call in calls if call.made[1:] == "1"} - {"u"}
        self._others = cache(self._others_of)

    def __iter__(self) -> Iterator[list[Call]]:
        while self._walks:
            yield self._blend()

    def _blend(self) -> list[Call]:
        rng = self._rng
        one, other = (self._changed(walk) for walk in rng.choices(self._walks, k=2))
        names = self._renaming(other)
        # Each keeps its order, but not its pace.
        timed = [
            (time, at, call)
            for walk in (one, [call.renamed(names) for call in other])
            for at, (time, call) in enumerate(zip(self._times(len(walk)), walk, strict=True))
        ]
        calls = [call for _, _, call in sorted(timed, key=lambda each: each[:2])]
        made = [call.made for call in calls if call.made]
        for question in rng.choices(self._questions, k=_QUESTIONS * bool(self._questions)):
            fitting = [name for name in made if question.names and name[0] == question.names[0][0]]
            asked = question.renamed({question.names[0]: rng.choice(fitting)} if fitting else {})
            calls.insert(rng.randint(len(calls) // 3, len(calls)), asked)
        return calls

    def _times(self, count: int) -> list[float]:
        start = self._rng.random() * 0.5
        return sorted(start + self._rng.random() for _ in range(count))

    def _changed(self, walk: Sequence[Call]) -> list[Call]:
        """A call that comes again is changed in the same way again."""
        rng = self._rng
        share = rng.choice(_CHANGED_SHARES)
        changes = {}
        for call in dict.fromkeys(walk):
            new = call
            while (others := self._others(new)) and rng.random() < share:
                new = rng.choice(rng.choice(others))
            changes[call] = new
        return [changes[call] for call in walk if call is not END]

    def _renaming(self, calls: list[Call]) -> dict[str, str]:
        letters = dict.fromkeys(name[0] for call in calls for name in call.names)
        return {
            f"{letter}{old}": f"{letter}{new}"
            for letter in letters
            for old, new in enumerate(self._rng.sample(range(_OBJECTS), _OBJECTS))
            if letter in self._several
        }

    def _others_of(self, call: Call) -> list[list[Call]]:
        """For each argument that could be another, the calls with it changed."""
        if call.op.optional:  # No recording says what these make of odd arguments.
            return []
        variants = (call.variants(partial(self._values, param)) for param in call.op.params)
        return list(filter(None, [*map(list, variants), *[_same_size(call)] * 2]))

    def _values(self, changed: Param, param: Param, value: Any) -> list[Any]:
        """One of each class, and those that other calls have. Names change only by renaming."""
        if param is not changed:
            return []
        seen = () if param.type.holds_names else self._seen[param.name, param.type]
        alike = (other for other in seen if type(other) is type(value))
        return list(dict.fromkeys([*param.type.classes(value), *alike]))


def _same_size(call: Call) -> list[Call]:
    """A tensor's bytes under other types and ranks, so that what fitted it still does."""
    if not ((dtype := call.args.get("dtype")) and (shape := call.args.get("shape"))):
        return []
    size = tensor_bytes(dtype, shape)
    counts = {other: size // each for other, each in ELEMENT_BYTES.items() if not size % each}
    return [
        call.with_args(dtype=other, shape=new)
        for other, count in counts.items()
        for new in ((count,), (1, count), *[(2, 1, count // 2, 1)] * (not count % 2))
    ]
