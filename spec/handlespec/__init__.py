"""State-machine specifications of tensor memory handles.

These names are all that a specification of one's own needs; see `docs/specifications.md`.
"""

from handlespec.catalog import built_in, family_named
from handlespec.core.context import Context
from handlespec.core.errors import InputError
from handlespec.core.outcomes import ABORT, ERROR, FALSE, NULL, OK, SEGV, TRUE, flag, throws
from handlespec.core.spec import Spec
from handlespec.core.table import (
    ABSENT,
    ALIVE,
    DEFINED,
    DESTROYED,
    MISUSE,
    UNBORN,
    UNDEFINED,
    Row,
    Table,
    guard,
)
from handlespec.core.values import Address

__all__ = [
    "ABORT", "ABSENT", "ALIVE", "DEFINED", "DESTROYED", "ERROR", "FALSE", "MISUSE", "NULL", "OK",
    "SEGV", "TRUE", "UNBORN", "UNDEFINED", "Address", "Context", "InputError", "Row", "Spec",
    "Table", "built_in", "family_named", "flag", "guard", "throws",
]  # fmt: skip
