"""The built-in families and specifications, loaded when first asked for."""

from importlib import import_module

from handlespec.core.errors import unknown
from handlespec.core.family import Family
from handlespec.core.spec import Spec

#: The package of each family, which exports `SPECS`, and their names.
_FAMILIES = {
    "handle": ("handle", ("ref-20.08", "ref-legacy", "ref-overlay", "ref-24", "sample")),
    "allocator": ("allocator", ("acl-18.05", "acl-23.11")),
    "aux": ("auxiliary", ("acl-aux",)),
    "workmem": ("workmem", ("workmem-legacy", "workmem-overlay")),
}

FAMILY_NAMES = tuple(_FAMILIES)
SPEC_NAMES = tuple(name for _, names in _FAMILIES.values() for name in names)


def family_named(name: str) -> Family:
    return specs_of(name)[0].family


def specs_of(family: str) -> tuple[Spec, ...]:
    if family not in _FAMILIES:
        raise unknown("family", family, FAMILY_NAMES)
    return tuple(import_module(f"handlespec.families.{_FAMILIES[family][0]}").SPECS)


def built_in(name: str) -> Spec:
    for family, (_, names) in _FAMILIES.items():
        if name in names:
            return next(spec for spec in specs_of(family) if spec.name == name)
    raise unknown("specification", name, SPEC_NAMES)
