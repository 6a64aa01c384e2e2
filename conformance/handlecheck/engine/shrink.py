"""Making a failing trace short and plain, by replaying simpler ones."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, islice, permutations
from math import prod

from handlecheck.model.failure import Failure, Reproducer, Symptom
from handlespec.core.caller import BUFFER_OP
from handlespec.core.calls import Call
from handlespec.core.outcomes import ends_trace
from handlespec.core.values import Address, tensor_bytes

Calls = list[Call]
Attempt = tuple[Calls, Failure]

#: Up to this length, the passes that try every pair of calls are worth their cost.
_SHORT = 16
#: Beyond this length, a trace is mostly repeats, which are simplified all together.
_LONG = 64
_HUGE = 1 << 28
#: Work is counted in calls, and so many bytes of a tensor that is moved are as much as one.
_BYTES_IN_A_CALL = 100
#: The work that is sent ahead, in case a candidate passes; and that one shrink may do.
_WORK_AT_ONCE, _MOST_WORK = 8000, 600_000
#: What a run costs beyond its calls if it ends the process.
_WORK_OF_A_DEATH = 300


def reproduce(reproducer: Reproducer, calls: Calls, symptom: Symptom) -> Failure | None:
    """At the last call if it fails there, so that an earlier failure cannot take its place."""
    found = [failure for failure in reproducer.failures(calls) if failure.symptom == symptom]
    return found[-1] if found else None


def alike(
    reproducer: Reproducer, candidates: Iterable[Calls], symptom: Symptom
) -> Iterator[Attempt]:
    """The candidates that fail with this symptom."""
    for chunk in _chunks(filter(_is_affordable, candidates)):
        for calls, found in reproducer.attempts(chunk, symptom):
            # Under the laws, calls may be added to end a trace safely.
            if len(found.calls) <= len(calls):
                yield calls, found


def _chunks(candidates: Iterator[Calls]) -> Iterator[Iterator[Calls]]:
    def chunk(first: Calls) -> Iterator[Calls]:
        yield first
        work = _work_of(first)
        while work < _WORK_AT_ONCE and (calls := next(candidates, None)) is not None:
            yield calls
            work += _work_of(calls)

    return map(chunk, candidates)


def _work_of(calls: Calls) -> int:
    moved = [len(call.text) // 2 for call in calls if len(call.text) > _BYTES_IN_A_CALL]
    return len(calls) + 2 * sum(moved) // _BYTES_IN_A_CALL


def _is_affordable(calls: Calls) -> bool:
    """A huge tensor is tried only where its storage will be refused."""
    for call in calls:
        if call.op.name == "fail":
            return True
        if call.made and call.described_bytes > _HUGE:
            return False
    return True


def shrink(reproducer: Reproducer, failure: Failure, faithful: bool = False) -> Failure:
    """The simplest trace found, with a bounded amount of work, that fails with the same symptom.

    Another argument may lead to another cause with that symptom, which shows in calls becoming
    spare. A `faithful` shrink refuses such arguments, so that a new fault never turns into a known.
    """
    return _Shrinker(reproducer, failure, faithful).run()


class _Shrinker:
    def __init__(self, reproducer: Reproducer, failure: Failure, faithful: bool) -> None:
        self._reproducer, self._failure, self._faithful = reproducer, failure, faithful
        self._symptom = failure.symptom
        self._tried: set[int] = set()
        self._work_left = _MOST_WORK + 100 * len(failure.calls)

    @property
    def _calls(self) -> Calls:
        return self._failure.calls

    def run(self) -> Failure:
        self._drop_spare_calls()
        while True:
            before = self._failure
            for each in _CHEAP_PASSES if len(self._calls) <= _LONG else _PASSES_WHEN_LONG:
                while self._improve(each):
                    pass
            if self._failure is before and not any(map(self._improve, _DEAR_PASSES)):
                plain = reproduce(self._reproducer, renumbered(self._calls), self._symptom)
                return plain or self._failure

    def _alike(self, candidates: Iterable[Calls]) -> Iterator[Attempt]:
        return alike(self._reproducer, self._untried(candidates), self._symptom)

    def _untried(self, candidates: Iterable[Calls]) -> Iterator[Calls]:
        """Until the work is used up."""
        for calls in candidates:
            if self._work_left <= 0:
                return
            if (digest := hash(tuple([call.text for call in calls]))) not in self._tried:
                self._tried.add(digest)
                self._work_left -= _work_of(calls)
                yield calls

    def _take(self, found: Failure) -> None:
        self._failure = found
        if ends_trace(self._symptom.actual):
            self._work_left -= _WORK_OF_A_DEATH + 10 * len(found.calls)

    def _improve(self, candidates: Callable[[Calls], Iterator[Calls]]) -> bool:
        wary = self._faithful and candidates in (_simplify_arguments, _simplify_together)
        for calls, found in self._alike(candidates(self._calls)):
            if not (wary and self._strays(calls, found)):
                self._take(found)
                return True
        return False

    def _strays(self, calls: Calls, found: Failure) -> bool:
        if _classes(calls) == _classes(self._calls):
            return False
        if len(found.calls) < len(calls) or len(calls) > _LONG:
            return True
        return any(alike(self._reproducer, drop_one(found.calls), self._symptom))

    def _keep(self, keeps: Callable[[int, Call], bool]) -> None:
        *body, last = self._calls
        calls = [*(call for at, call in enumerate(body) if keeps(at, call)), last]
        if len(calls) < len(self._calls):
            for _, found in islice(self._alike([calls]), 1):
                self._take(found)

    def _drop_spare_calls(self) -> None:
        """One quick sweep, which leaves the thorough passes little to do."""
        self._keep(lambda _, call: not call.op.access)
        # It takes two looks to see that two objects share memory.
        latest = {call: at for at, call in enumerate(self._calls)}
        self._keep(lambda at, call: not call.op.access or latest[call] == at)
        self._drop_operations()
        self._drop_objects()
        while _work_of(self._calls) > len(self._calls) + _LONG and self._improve(_cut_tensors):
            pass
        self._drop_operations()
        size = len(self._calls)
        while size := size // 2 if len(self._calls) > _SHORT else int(size > 1):
            before = len(self._calls)
            for end in range(before - 1, 0, -size):
                self._keep(lambda at, _: not end - size <= at < end)  # noqa: B023
            if len(self._calls) == before > max(_LONG, 16 * size):
                break  # It is a loop that takes every one of its rounds.

    def _drop_operations(self) -> None:
        for op in dict.fromkeys(call.op for call in self._calls):
            self._keep(lambda _, call: call.op is not op)  # noqa: B023

    def _drop_objects(self) -> None:
        """By halves, so that thousands of them cost a few runs of the whole trace."""
        size = len(self._calls)
        while size > 1:
            needed, before = self._calls[-1].mentions, len(self._calls)
            made = [call.made for call in self._calls if call.made and call.made not in needed]
            size = (min(size, len(made)) + 1) // 2 if len(made) > _SHORT else 1
            for start in range(0, len(made), size):
                spare = set(made[start : start + size])
                self._keep(lambda _, call: spare.isdisjoint(call.mentions))  # noqa: B023
            if len(self._calls) == before and len(made) > max(_LONG, 16 * size):
                break


def _classes(calls: Calls) -> list[object]:
    return [argument for call in calls for argument in call.classed_args()]


def renumbered(calls: Calls) -> Calls:
    """Objects of each letter numbered from 0, in the order in which they are made."""
    names: dict[str, str] = {}
    counts: dict[str, int] = {}
    for made in dict.fromkeys(call.made for call in calls if call.made):
        counts[made[0]] = counts.get(made[0], -1) + 1
        names[made] = f"{made[0]}{counts[made[0]]}"
    return [call.renamed(names) for call in calls]


def drop_one(calls: Calls) -> Iterator[Calls]:
    return (calls[:at] + calls[at + 1 :] for at in reversed(range(len(calls) - 1)))


def _drop_two(calls: Calls) -> Iterator[Calls]:
    pairs = combinations(range(len(calls) - 1), 2)
    for a, b in pairs if len(calls) <= 2 * _SHORT else ():
        yield calls[:a] + calls[a + 1 : b] + calls[b + 1 :]


def _merge_objects(calls: Calls) -> Iterator[Calls]:
    """One object does the work of two."""
    made = [call.made for call in calls if call.made]
    for spare, kept in permutations(made if len(made) <= _SHORT else (), 2):
        if spare[0] == kept[0]:
            yield [call.renamed({spare: kept}) for call in calls if call.made != spare]


def _lend_a_buffer(calls: Calls) -> Iterator[Calls]:
    """In place of null or of the implementation's own memory, which no ordinary caller passes."""
    name = f"u{900 + len(calls)}"
    for at, call in enumerate(calls):
        for param in () if call.op.on == "caller" else call.op.params:
            address = call.args[param.name]
            if param.type.kind == "address" and (address is None or call.shown_block):
                lent = Address(name, max(address.offset, 0) if address else 0)
                changed = [*calls[:at], call.with_args(**{param.name: lent}), *calls[at + 1 :]]
                yield [BUFFER_OP.read([name, "size=64"]), *changed]


def _size(call: Call) -> int | None:
    dtype, shape = call.args.get("dtype"), call.args.get("shape")
    return tensor_bytes(dtype, shape) if dtype and shape else None


def with_call(calls: Calls, at: int, new: Call) -> Calls:
    """`calls` with one replaced. Data that filled a tensor is made to fit its new size."""
    old_size, new_size = _size(calls[at]), _size(new)
    if not new_size or new_size == old_size:
        return [*calls[:at], new, *calls[at + 1 :]]

    def refitted(call: Call) -> Call:
        if new.made not in call.names:
            return call
        filled = (k for k, v in call.args.items() if isinstance(v, bytes) and len(v) == old_size)
        return call.with_args(**{k: call.args[k].ljust(new_size, b"\1")[:new_size] for k in filled})

    return [*calls[:at], new, *map(refitted, calls[at + 1 :])]


def _simplify_arguments(calls: Calls) -> Iterator[Calls]:
    for at, call in enumerate(calls):
        for simpler in call.variants(lambda param, value: param.type.simpler(value)):
            yield with_call(calls, at, simpler)


def _cut_tensors(calls: Calls) -> Iterator[Calls]:
    """Large tensors make every other attempt dear, so they are cut first, in big steps."""
    for at, call in enumerate(calls):
        if call.made and call.described_bytes > _BYTES_IN_A_CALL:
            count = prod(call.args["shape"])
            powers = [1 << bits for bits in range(0, count.bit_length() - 1, 3)]
            for fewer in dict.fromkeys([*powers, *(power + 1 for power in powers), count // 2]):
                yield with_call(calls, at, call.with_args(shape=(fewer,)))


def _drop_a_rare_call(calls: Calls) -> Iterator[Calls]:
    """One that is no part of a loop; or every call like it, or all of those but the last."""
    kinds = [(call.op, "" if call.made else call.subject) for call in calls]
    counts, of_op = Counter(kinds), Counter(call.op for call in calls)
    for at in reversed(range(len(calls) - 1)):
        if of_op[calls[at].op] <= _SHORT or at < _SHORT // 2 or at >= len(calls) - _SHORT:
            yield calls[:at] + calls[at + 1 :]
    for kind in (kind for kind, count in counts.most_common(_SHORT) if count > 1):
        others = [at for at, each in enumerate(kinds[:-1]) if each == kind]
        for spare in map(set, (others, others[:-1], others[1:])):
            yield [call for at, call in enumerate(calls) if at not in spare]


def _simplify_together(calls: Calls) -> Iterator[Calls]:
    """All calls of an operation get the same simple value for one argument."""
    for first in {call.op: call for call in reversed(calls)}.values():
        for param in first.op.params:
            if (value := first.args[param.name]) is None or param.type.holds_names:
                continue
            for simple in [*islice(param.type.simpler(value), 3), value]:
                changed = [
                    call.with_args(**{param.name: simple}) if call.op is first.op else call
                    for call in calls
                ]
                if not any(call.op.objection(call.args) for call in changed):
                    yield changed


def _replace_two_by_one(calls: Calls) -> Iterator[Calls]:
    """A call is dropped, and another moves, or changes its object, to make up for it."""
    made = [call.made for call in calls if call.made]
    for fewer in drop_one(calls) if len(calls) <= _SHORT else ():
        for at, call in enumerate(fewer):
            for other in made if call.names and not call.made else ():
                if other[0] == call.subject[0] and other != call.subject:
                    yield [*fewer[:at], call.renamed({call.subject: other}), *fewer[at + 1 :]]
            if at < len(fewer) - 2 and not call.made:
                yield [*fewer[:at], fewer[at + 1], call, *fewer[at + 2 :]]


def _make_objects_first(calls: Calls) -> Iterator[Calls]:
    def rank(call: Call) -> int:
        return 2 if not call.made else call.op.name != "buffer"

    for at in range(1, len(calls) - 1):
        if rank(calls[at]) < rank(calls[at - 1]) and set(calls[at].names) == {calls[at].made}:
            yield [*calls[: at - 1], calls[at], calls[at - 1], *calls[at + 1 :]]


_CHEAP_PASSES = _lend_a_buffer, drop_one, _merge_objects, _make_objects_first, _simplify_arguments
_PASSES_WHEN_LONG = _drop_a_rare_call, _simplify_together
_DEAR_PASSES = _drop_two, _replace_two_by_one
