"""What every implementation of a family owes its callers, and what they owe it."""

from importlib import import_module

from handlespec.catalog import package_of
from handlespec.core.errors import InputError
from handlespec.core.family import Family
from handlespec.laws.contract import Contract
from handlespec.laws.profiles import changes, read_profile, write_profile

__all__ = ["changes", "laws_of", "read_profile", "write_profile"]


def laws_of(family: Family) -> Contract:
    """Those of a built-in family, or of the one that it extends."""
    if not (package := package_of(family)):
        raise InputError(
            f"the {family.name} family has no laws; name a specification with --against"
        )
    contract: Contract = import_module(f"{package}.laws").CONTRACT
    return contract
