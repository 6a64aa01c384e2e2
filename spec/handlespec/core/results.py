"""What an operation gives back, beside the outcomes that any call may have."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from handlespec.core.outcomes import read_bytes, read_number, read_place
from handlespec.core.values import Type

ResultKind = Literal[
    "nothing", "flag", "status", "made", "made_or_null",
    "number", "numbers", "shape", "bytes", "address", "name", "names", "text",
]  # fmt: skip


class Result(NamedTuple):
    kind: ResultKind
    #: Reads and normalises an outcome that is not one of the common words, such as `ok` or `true`.
    read: Callable[[str], str] | None = None


NOTHING = Result("nothing")
#: `ok` or `error`.
STATUS = Result("status")
#: `ok`, with the new object kept under its name; or `null`, if the implementation may decline.
MADE, MADE_OR_NULL = Result("made"), Result("made_or_null")


def result_of(type: Type) -> Result:
    """The result that is a value of this type."""

    def normalise(text: str) -> str:
        return type.write(type.read(text))

    match type.kind, type.item and type.item.kind:
        case "flag", _:
            return Result("flag")
        case "number" | "integer" | "size", _:
            return Result("number", read_number)
        case "bytes", _:
            return Result("bytes", read_bytes)
        case "address", _:
            return Result("address", read_place)
        case "shape", _:
            return Result("shape", normalise)
        case "name", _:
            return Result("name", normalise)
        case "list", "name":
            return Result("names", normalise)
        case "list", "number" | "integer" | "size":
            return Result("numbers", normalise)
    return Result("text", normalise)
