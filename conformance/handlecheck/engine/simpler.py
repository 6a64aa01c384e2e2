"""The passes of shrinking: each gives traces that are simpler than another in one way."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import combinations, islice, permutations
from math import prod

from handlespec.core.caller import BUFFER_OP
from handlespec.core.calls import Call
from handlespec.core.values import Address, tensor_bytes

Calls = list[Call]

#: Up to this length, the passes that try every pair of calls are worth their cost.
SHORT = 16
#: Beyond this length, a trace is mostly repeats, which are simplified all together.
LONG = 64
#: Work is counted in calls, and so many bytes of a tensor that is moved are as much as one.
BYTES_IN_A_CALL = 100


def renumbered(calls: Calls) -> Calls:
    """Objects of each letter numbered from 0, in the order in which they are made."""
    names: dict[str, str] = {}
    counts: dict[str, int] = {}
    for made in dict.fromkeys(call.made for call in calls if call.made):
        counts[made[0]] = counts.get(made[0], -1) + 1
        names[made] = f"{made[0]}{counts[made[0]]}"
    return [call.renamed(names) for call in calls]


def bystanders(calls: Calls) -> list[str]:
    """The objects that the last call does not mention, oldest first."""
    needed = calls[-1].mentions
    return [call.made for call in calls if call.made and call.made not in needed]


def drop_one(calls: Calls) -> Iterator[Calls]:
    return (calls[:at] + calls[at + 1 :] for at in reversed(range(len(calls) - 1)))


def _drop_two(calls: Calls) -> Iterator[Calls]:
    pairs = combinations(range(len(calls) - 1), 2)
    for a, b in pairs if len(calls) <= 2 * SHORT else ():
        yield calls[:a] + calls[a + 1 : b] + calls[b + 1 :]


def _merge_objects(calls: Calls) -> Iterator[Calls]:
    """One object does the work of two."""
    made = [call.made for call in calls if call.made]
    for spare, kept in permutations(made if len(made) <= SHORT else (), 2):
        if spare[0] == kept[0]:
            yield [call.renamed({spare: kept}) for call in calls if call.made != spare]


def _merge_a_crowd(calls: Calls) -> Iterator[Calls]:
    """One object does the work of all the others of its kind, but for those of the last call."""
    others = bystanders(calls)
    for letter in dict.fromkeys(name[0] for name in others):
        kept, *spare = (name for name in others if name[0] == letter)
        if names := dict.fromkeys(spare, kept):
            yield [call.renamed(names) for call in calls if call.made not in names]


def keep_the_ends(calls: Calls) -> Iterator[Calls]:
    """What happens in every twelfth round is lost by halving, so each short length is tried."""
    made = bystanders(calls)
    for count in range(1, min(len(made) // 2, LONG)):
        spare = set(made[:-count])
        yield [call for call in calls if spare.isdisjoint(call.mentions)]
    for count in range(1, min(len(calls) // 2, 2 * LONG)) if len(made) < SHORT else ():
        yield calls[:SHORT] + calls[-count:]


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


def simplify_arguments(calls: Calls, first: int = 0) -> Iterator[Calls]:
    """Of each call from that index on, and then of those before."""
    for at in sorted(range(len(calls)), key=lambda at: at < first):
        for simpler in calls[at].variants(lambda param, value: param.type.simpler(value)):
            yield with_call(calls, at, simpler)


def cut_tensors(calls: Calls) -> Iterator[Calls]:
    """Large tensors make every other attempt dear, so they are cut first, in big steps."""
    for at, call in enumerate(calls):
        if call.made and call.described_bytes > BYTES_IN_A_CALL:
            count = prod(call.args["shape"])
            powers = [1 << bits for bits in range(0, count.bit_length() - 1, 3)]
            for fewer in dict.fromkeys([*powers, *(power + 1 for power in powers), count // 2]):
                yield with_call(calls, at, call.with_args(shape=(fewer,)))


def _cut_tensors_together(calls: Calls) -> Iterator[Calls]:
    """Where one must be a little larger than another, each alone would shrink by only a little."""
    counts = {at: prod(call.args["shape"]) for at, call in enumerate(calls) if _size(call)}
    order = sorted(set(counts.values()))
    if len(counts) < 2 or order[-1] <= SHORT:
        return
    scales = [1 << bits for bits in reversed(range(1, order[-1].bit_length()))]
    scaled = ([-(-count // scale) for count in order] for scale in scales)
    for fewer in (range(1, len(order) + 1), [1 + count - order[0] for count in order], *scaled):
        cut, new = calls, dict(zip(order, fewer, strict=True))
        for at, count in counts.items() if fewer[-1] < order[-1] else ():
            cut = with_call(cut, at, cut[at].with_args(shape=(new[count],)))
        if cut is not calls:
            yield cut


def _drop_a_rare_call(calls: Calls) -> Iterator[Calls]:
    """One that is no part of a loop; or every call like it, or all of those but the last."""
    kinds = [(call.op, "" if call.made else call.subject) for call in calls]
    counts, of_op = Counter(kinds), Counter(call.op for call in calls)
    for at in reversed(range(len(calls) - 1)):
        if of_op[calls[at].op] <= SHORT or at < SHORT // 2 or at >= len(calls) - SHORT:
            yield calls[:at] + calls[at + 1 :]
    for kind in (kind for kind, count in counts.most_common(SHORT) if count > 1):
        others = [at for at, each in enumerate(kinds[:-1]) if each == kind]
        for spare in map(set, (others, others[:-1], others[1:])):
            yield [call for at, call in enumerate(calls) if at not in spare]


def simplify_together(calls: Calls) -> Iterator[Calls]:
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
    for fewer in drop_one(calls) if len(calls) <= SHORT else ():
        for at, call in enumerate(fewer):
            for other in made if call.names and not call.made else ():
                if other[0] == call.subject[0] and other != call.subject:
                    yield [*fewer[:at], call.renamed({call.subject: other}), *fewer[at + 1 :]]
            if at < len(fewer) - 2 and not call.made:
                yield [*fewer[:at], fewer[at + 1], call, *fewer[at + 2 :]]


def _make_objects_first(calls: Calls) -> Iterator[Calls]:
    def rank(call: Call) -> int:
        return 2 if not call.made else call.op.name != "buffer"

    if len(calls) > SHORT and (at_once := [*sorted(calls[:-1], key=rank), calls[-1]]) != calls:
        yield at_once
    for at in range(1, len(calls) - 1):
        if rank(calls[at]) < rank(calls[at - 1]) and set(calls[at].names) == {calls[at].made}:
            yield [*calls[: at - 1], calls[at], calls[at - 1], *calls[at + 1 :]]


def cheap_passes(length: int) -> list[Callable[[Calls], Iterator[Calls]]]:
    if length > LONG:
        return [_drop_a_rare_call, _merge_a_crowd, simplify_together]
    # In a short trace, each call can be seen to by itself.
    together = [simplify_together] if length > SHORT else []
    fewer = _lend_a_buffer, drop_one, _merge_a_crowd, _merge_objects, _make_objects_first
    return [*fewer, *together, _cut_tensors_together, simplify_arguments]


DEAR_PASSES = _drop_two, _replace_two_by_one
