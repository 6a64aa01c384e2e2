"""The built-in families and specifications, loaded when first asked for."""

import sys
from importlib import import_module
from pathlib import Path
from urllib.parse import quote

from handlespec.core.errors import InputError, unknown
from handlespec.core.family import Family
from handlespec.core.spec import Spec

#: The package of each family, which exports `SPECS`, and their names.
_FAMILIES = {
    "handle": (
        "handle",
        ("ref-20.08", "ref-21.11", "ref-legacy", "ref-overlay", "ref-23.08", "ref-24", "sample"),
    ),
    "allocator": ("allocator", ("acl-18.05", "acl-23.11", "acl-24.11")),
    "aux": ("auxiliary", ("acl-aux",)),
    "workmem": ("workmem", ("workmem-legacy", "workmem-22.08", "workmem-overlay", "workmem-23.02")),
}

FAMILY_NAMES = tuple(_FAMILIES)
SPEC_NAMES = tuple(name for _, names in _FAMILIES.values() for name in names)


def family_named(name: str) -> Family:
    return specs_of(name)[0].family


def specs_of(family: str) -> tuple[Spec, ...]:
    if family not in _FAMILIES:
        raise unknown("family", family, FAMILY_NAMES)
    return tuple(import_module(f"handlespec.families.{_FAMILIES[family][0]}").SPECS)


def specs_for(family: Family) -> tuple[Spec, ...]:
    """The built-in specifications of a family, or of the one that it extends."""
    return specs_of(family.name) if package_of(family) else ()


def package_of(family: Family) -> str | None:
    """The package of a built-in family, or of the one that it extends."""
    if family.name in _FAMILIES and family.root is family_named(family.name):
        return f"handlespec.families.{_FAMILIES[family.name][0]}"
    return None


def locate(spec: Spec) -> str:
    """How a command in another process names a specification, percent-encoded for a greeting."""
    if spec in specs_for(spec.family):
        return spec.name
    places = []
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        for variable, value in list(names.items()) if names.get("__file__") else ():
            if value is spec:
                path = Path(names["__file__"]).resolve()
                source = names["__name__"] if names.get("__package__") else path
                # A script or an adapter may have only imported it, and costs more to load.
                run_directly = path.stem != names["__name__"].rpartition(".")[2]
                places.append((run_directly, f"{source}:{variable}"))
    if not places:
        raise InputError(f"the specification {spec.name} must be a variable at the top of a module")
    return quote(min(places, key=lambda place: place[0])[1], safe="/:")


def built_in(name: str) -> Spec:
    for family, (_, names) in _FAMILIES.items():
        if name in names:
            return next(spec for spec in specs_of(family) if spec.name == name)
    raise unknown("specification", name, SPEC_NAMES)
