"""`export --to cpp`: doctest cases that make the library's own calls."""

from handlecheck.cpp import registry_source
from handlecheck.export.cpp.acl import Allocator, Aux
from handlecheck.export.cpp.armnn import Handle
from handlecheck.export.cpp.case import CaseWriter
from handlecheck.export.cpp.dialect import Dialect, string
from handlecheck.export.cpp.workmem import Workmem
from handlecheck.export.plan import Case
from handlecheck.export.rendering import fill
from handlespec import InputError

_DIALECTS: dict[str, type[Dialect]] = {
    "handle": Handle,
    "allocator": Allocator,
    "aux": Aux,
    "workmem": Workmem,
}


def as_cpp(cases: list[Case], family: str, target: str) -> str:
    scheme, _, path = target.partition(":")
    if family not in _DIALECTS:
        first_line = cases[0].checks[0].number
        raise InputError(f"{first_line}: the {family} family has no C++ form; use --to pytest")
    dialect = _DIALECTS[family]
    return fill(
        dialect.template,
        body="\n\n".join(CaseWriter(dialect(case), case).text() for case in cases),
        backend=string(path) if scheme == "armnn" else "",
        registry=registry_source(),
    )
