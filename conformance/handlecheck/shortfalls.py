"""What a run left out. Some of that a pass merely says nothing about; some rules a pass out."""

from collections.abc import Iterable, Iterator

from handlecheck.engine.oracle import Oracle
from handlecheck.engine.statistics import Statistics

_OTHER_MEMORY = ("malloc", "mmap", "descriptors")


def gaps_in(oracle: Oracle, statistics: Statistics) -> Iterator[str]:
    """What a pass needs, and never happened."""
    if not oracle.targets:
        return
    ops = _checkable_ops(oracle)
    showing = {op for op in oracle.family.ops if oracle.family.ops[op].result.kind == "address"}
    showing.discard("inspect")
    # Always to refuse is a choice under the laws, and may be just what a specification says.
    if oracle.contract:
        refusable = set(oracle.contract.monitor.refusable) - {"new"}
    else:
        refusable = set(ops) - statistics.due_to_work
    idle = [
        op
        for op in ops
        if op not in statistics.worked and not (op in statistics.answered and op in refusable)
    ]
    if oracle.contract:
        # A backend that makes no views, say, gives the calls on views nothing to work on.
        idle = [
            op for op in idle if op in statistics.answered or not oracle.family.ops[op].optional
        ]
    if never_made := [op for op in idle if op not in statistics.answered]:
        yield f"there was never a chance to call {_listed(never_made)}"
    if never_worked := [op for op in idle if op in statistics.answered and op not in showing]:
        yield f"no call of {_listed(never_worked)} ever succeeded"
    if showing and not showing & statistics.worked:
        yield f"no memory was ever shown by {_listed(sorted(showing), 'or')}"


def unchecked_by(oracle: Oracle, statistics: Statistics) -> Iterator[str]:
    """What could not be tried or seen."""
    guide, offers = oracle.guides[0], [target.offer for target in oracle.targets]
    yield from sorted(statistics.unchecked)
    if not offers:
        return
    sees_heap = all(offer.observes_heap for offer in offers)
    if not sees_heap:
        yield "frees, leaks, sizes and overruns of the target's memory, which was not observed"
    native = [target.offer for target in oracle.targets if not target.is_python]
    unseen = [kind for kind in _OTHER_MEMORY if any(kind not in each.observes for each in native)]
    if unseen and sees_heap:
        yield f"what it takes as {_listed(unseen)}, which was not observed"
    if not all("failures" in offer.accepts for offer in offers):
        yield "allocation failure and huge tensors"
    offered = frozenset[str]().union(*(offer.ops for offer in offers))
    if lacking := [op for op in guide.ops if op not in offered]:
        yield f"operations not offered: {', '.join(lacking)}"
    if lacking := [each for each in guide.dtypes if not any(each in o.dtypes for o in offers)]:
        yield f"data types not offered: {', '.join(lacking)}"
    if others := sorted(offered - set(_checkable_ops(oracle))):
        authority = "the laws say" if oracle.contract else f"{guide.name} says"
        yield f"operations of which {authority} nothing: {', '.join(others)}"
    if oracle.contract and not oracle.is_diff:
        laws = (law for law in oracle.contract.laws if not law.hazard)
        idle = [
            law.name
            for law in laws
            if not statistics.applied[law.name] or (law.needs_heap and not sees_heap)
        ]
        if idle:
            yield f"laws not exercised: {', '.join(idle)}"


def _checkable_ops(oracle: Oracle) -> list[str]:
    """Those that every target offers and the oracle can judge."""
    known = [op.name for op in oracle.family.own_ops]
    if oracle.contract:
        ignored = () if oracle.is_diff else oracle.contract.ignored
        known = [op for op in known if op in oracle.contract.guide.ops and op not in ignored]
    else:
        known = [op for op in known if all(op in guide.ops for guide in oracle.guides)]
    return [op for op in known if all(op in target.offer.ops for target in oracle.targets)]


def _listed(words: Iterable[str], conjunction: str = "and") -> str:
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last
