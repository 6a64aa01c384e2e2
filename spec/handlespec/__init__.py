"""State-machine specifications of tensor memory handles.

These names are all that a family or specification of one's own needs; see `docs/specifications.md`.
"""

from handlespec.catalog import built_in, family_named
from handlespec.core.calls import CHANGE, QUERY, READ, WRITE, Op, Param, key
from handlespec.core.context import Context
from handlespec.core.errors import InputError
from handlespec.core.family import Family
from handlespec.core.outcomes import ABORT, ERROR, FALSE, NULL, OK, SEGV, TRUE, flag, throws
from handlespec.core.results import MADE_OR_NULL, STATUS
from handlespec.core.scope import Scope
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
from handlespec.core.values import (
    ADDRESS,
    BYTES,
    DTYPE,
    FLAG,
    INTEGER,
    NUMBER,
    SHAPE,
    SIZE,
    Address,
    Type,
    list_of,
    name,
    one_of,
    tensor_bytes,
)

__all__ = [
    "ABORT", "ABSENT", "ADDRESS", "ALIVE", "BYTES", "CHANGE", "DEFINED", "DESTROYED", "DTYPE",
    "ERROR", "FALSE", "FLAG", "INTEGER", "MADE_OR_NULL", "MISUSE", "NULL", "NUMBER", "OK", "QUERY",
    "READ", "SEGV", "SHAPE", "SIZE", "STATUS", "TRUE", "UNBORN", "UNDEFINED", "WRITE", "Address",
    "Context", "Family", "InputError", "Op", "Param", "Row", "Scope", "Spec", "Table", "Type",
    "built_in", "family_named", "flag", "guard", "key", "list_of", "name", "one_of", "tensor_bytes",
    "throws",
]  # fmt: skip
