"""What every implementation of a family owes its callers, and what they owe it."""

from importlib import import_module

from handlespec.core.family import Family
from handlespec.laws.book import Lawbook


def laws_of(family: Family) -> Lawbook:
    """The module here that is named after the family's package holds its laws."""
    book: Lawbook = import_module(f"{__name__}.{family.scenarios.parent.name}").BOOK
    return book
