"""Which oracle the names in a command stand for."""

from contextlib import ExitStack
from functools import reduce
from typing import Any

from handlecheck.engine.oracle import Oracle
from handlecheck.options import Options
from handlecheck.oracles.guided import GuidedDifference
from handlecheck.oracles.laws import Laws
from handlecheck.oracles.specification import Specification
from handlecheck.oracles.unguided import UnguidedDifference
from handlecheck.specs import LAWS, common_family, load_spec
from handlecheck.targets.schemes import is_target
from handlecheck.targets.target import Target
from handlespec import InputError, Spec
from handlespec.catalog import package_of
from handlespec.core.errors import located
from handlespec.core.family import Family


def oracle_for(
    impl: str | type[Any], against: str | None, options: Options, stack: ExitStack
) -> tuple[Oracle, str]:
    """With the name of what it judges by: `against`, or what the target declares, or the laws."""
    if against and is_target(against) and isinstance(impl, str):
        return diff_oracle(against, impl, options, stack), against
    spec = load_spec(against) if against and against != LAWS else None
    family = spec.family if spec else None
    target = stack.enter_context(Target(impl, options.timeout, options.in_process, True, family))
    against = against or target.offer.spec or LAWS
    if against == LAWS:
        return Laws(target), against
    spec = spec or _declared(target)
    _common_family({spec.name: spec.family, target.name: target.offer.family})
    return Specification(spec, target, options.misuse), against


def diff_oracle(old: str, new: str, options: Options, stack: ExitStack) -> Oracle:
    named = [None if is_target(name) else load_spec(name) for name in (old, new)]
    given = next(filter(None, named), None)
    family = given.family if given else None
    targets = [
        None
        if spec
        else stack.enter_context(Target(name, options.timeout, options.in_process, family=family))
        for name, spec in zip((old, new), named, strict=True)
    ]
    specs = [
        spec or (_declared(target) if target and target.offer.spec else given)
        for spec, target in zip(named, targets, strict=True)
    ]
    families = {name: spec.family for name, spec in zip((old, new), named, strict=True) if spec}
    families |= {target.name: target.offer.family for target in targets if target}
    family = _common_family(families)
    guides = list(filter(None, specs))
    before, after = targets
    if before and after and package_of(family) and not _cover(guides, [before, after]):
        return UnguidedDifference(before, after)
    if not guides:
        raise InputError(f"the {family.name} family has no laws, so {old} must declare a spec")
    oracle = GuidedDifference([guides[0], guides[-1]], targets, options.misuse)
    oracle.family = family
    return oracle


def _cover(guides: list[Spec], targets: list[Target]) -> bool:
    """Whether both declare specifications, which know all that either offers and the laws do."""
    if len(guides) < 2:
        return any(guide.family.base for guide in guides)
    known = {op for guide in guides for op in guide.ops}
    root = guides[0].family.root
    required = {op for target in targets for op in target.offer.ops if op in root.ops}
    return required <= known or any(guide.family.base for guide in guides)


def _declared(target: Target) -> Spec:
    with located(f"the specification that {target.name} declares"):
        return load_spec(target.offer.spec)


def _common_family(families: dict[str, Family]) -> Family:
    (one, first), *others = families.items()
    for other, second in others:
        if first.name != second.name:
            raise InputError(
                f"{one} is of the {first.name} family, and {other} of the {second.name} family"
            )
    with located(" and ".join(families)):
        return reduce(common_family, families.values())
