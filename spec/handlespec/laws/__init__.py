"""What every implementation of a family owes its callers, and what they owe it."""

from importlib import import_module

from handlespec.core.family import Family
from handlespec.laws.contract import Contract


def laws_of(family: Family) -> Contract:
    """The module `laws` of the family's package holds them."""
    package = f"handlespec.families.{family.scenarios.parent.name}"
    contract: Contract = import_module(f"{package}.laws").CONTRACT
    return contract
