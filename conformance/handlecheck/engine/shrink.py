"""Making a failing trace short and plain, by replaying simpler ones."""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, permutations

from handlecheck.model.failure import Failure, Reproducer, Symptom
from handlespec.core.caller import BUFFER_OP
from handlespec.core.calls import Call
from handlespec.core.values import Address, tensor_bytes

Calls = list[Call]
Attempt = tuple[Calls, Failure]

#: Up to this length, the passes that try every pair of calls are worth their cost.
_SHORT = 16
_HUGE = 1 << 28


def reproduce(reproducer: Reproducer, calls: Calls, symptom: Symptom) -> Failure | None:
    """At the last call if it fails there, so that an earlier failure cannot take its place."""
    found = [failure for failure in reproducer.failures(calls) if failure.symptom == symptom]
    return found[-1] if found else None


def alike(
    reproducer: Reproducer, candidates: Iterable[Calls], symptom: Symptom
) -> Iterator[Attempt]:
    """The candidates that fail with this symptom."""
    attempts = reproducer.attempts(filter(_is_affordable, candidates), symptom)
    # Under the laws, calls may be added to end a trace safely.
    return ((calls, found) for calls, found in attempts if len(found.calls) <= len(calls))


def _is_affordable(calls: Calls) -> bool:
    """A huge tensor is tried only where its storage will be refused."""
    for call in calls:
        if call.op.name == "fail":
            return True
        if call.made and call.described_bytes > _HUGE:
            return False
    return True


def shrink(reproducer: Reproducer, failure: Failure, faithful: bool = False) -> Failure:
    """The simplest trace found that fails with the same symptom.

    Another argument may lead to another cause with that symptom, which shows in calls becoming
    spare. A `faithful` shrink refuses such arguments, so that a new fault never turns into a known.
    """
    symptom, tried = failure.symptom, dict[tuple[str, ...], Calls]()

    def is_untried(calls: Calls) -> bool:
        return tried.setdefault(tuple([call.text for call in calls]), calls) is calls

    def strays(calls: Calls, found: Failure) -> bool:
        return _classes(calls) != _classes(failure.calls) and (
            len(found.calls) < len(calls) or any(alike(reproducer, drop_one(found.calls), symptom))
        )

    def improve(candidates: Callable[[Calls], Iterator[Calls]]) -> bool:
        nonlocal failure
        for calls, found in alike(
            reproducer, filter(is_untried, candidates(failure.calls)), symptom
        ):
            if not (faithful and candidates is _simplify_arguments and strays(calls, found)):
                failure = found
                return True
        return False

    failure = _without_spare_calls(reproducer, failure)
    while True:
        before = failure
        for each in _CHEAP_PASSES:
            while improve(each):
                pass
        if failure is before and not any(map(improve, _DEAR_PASSES)):
            return reproduce(reproducer, renumbered(failure.calls), symptom) or failure


def _classes(calls: Calls) -> list[object]:
    return [argument for call in calls for argument in call.classed_args()]


def _without_spare_calls(reproducer: Reproducer, failure: Failure) -> Failure:
    """One quick sweep, which leaves the thorough passes little to do."""

    def attempt(keep: Callable[[int, Call], bool]) -> None:
        nonlocal failure
        *body, last = failure.calls
        calls = [*(call for at, call in enumerate(body) if keep(at, call)), last]
        if len(calls) < len(failure.calls):
            _, failure = next(alike(reproducer, [calls], failure.symptom), (calls, failure))

    attempt(lambda _, call: not call.op.access)
    # It takes two looks to see that two objects share memory.
    latest = {call: at for at, call in enumerate(failure.calls)}
    attempt(lambda at, call: not call.op.access or latest[call] == at)
    # Objects go by halves, so that thousands of them cost a few runs of the whole trace.
    size = len(failure.calls)
    while size > 1:
        needed = failure.calls[-1].mentions
        made = [call.made for call in failure.calls if call.made and call.made not in needed]
        size = (min(size, len(made)) + 1) // 2 if len(made) > _SHORT else 1
        for start in range(0, len(made), size):
            spare = set(made[start : start + size])
            attempt(lambda _, call: spare.isdisjoint(call.mentions))  # noqa: B023
    for op in dict.fromkeys(call.op for call in failure.calls):
        attempt(lambda _, call: call.op is not op)  # noqa: B023
    size = len(failure.calls)
    while size := size // 2 if len(failure.calls) > _SHORT else int(size > 1):
        for end in range(len(failure.calls) - 1, 0, -size):
            attempt(lambda at, _: not end - size <= at < end)  # noqa: B023
    return failure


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
_DEAR_PASSES = _drop_two, _replace_two_by_one
