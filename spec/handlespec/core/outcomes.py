"""Outcomes. As written in a trace, an outcome is a string in its one normal spelling."""

import re
from functools import lru_cache
from typing import NamedTuple

from handlespec.core.errors import InputError, unknown
from handlespec.core.values import Address, hex_matching, matching
lazy from handlespec.core.calls import Op

OK, TRUE, FALSE, NULL, ERROR = "ok", "true", "false", "null", "error"
CLEAN, LEAK, HANG, UNSUPPORTED = "clean", "leak", "hang", "unsupported"
ABORT, SEGV = "crash abort", "crash segv"
DOUBLE_FREE, FOREIGN_FREE, OVERRUN = "fault double-free", "fault foreign-free", "fault overrun"
USE_AFTER_FREE = "fault use-after-free"
#: The call failed after `fail` had an allocation refused. Only `end` may follow.
OUT_OF_MEMORY = "out-of-memory"

WORDS = (OK, TRUE, FALSE, NULL, ERROR, CLEAN, LEAK, HANG, UNSUPPORTED, OUT_OF_MEMORY)
FAULTS = (DOUBLE_FREE, FOREIGN_FREE, OVERRUN, USE_AFTER_FREE)
#: How the outcomes that end a trace begin.
FATAL = ("crash ", "fault ", HANG)
_FAILED = ("throws ", OUT_OF_MEMORY, *FATAL)
MARKS = ("freed", "short", "misaligned")


class Pointer(NamedTuple):
    """A predicted address, with what a caller would find there."""

    address: Address
    #: How many bytes from the address on belong to the tensor.
    extent: int
    #: The size of the whole block or buffer.
    block_size: int
    freed: bool
    short: bool
    misaligned: bool
    #: What the specification promises that the address is a multiple of, or 0 if it does not.
    alignment: int = 0

    @property
    def marks(self) -> str:
        if not (self.freed or self.short or self.misaligned):
            return ""
        return "".join(f" {mark}" for mark in MARKS if getattr(self, mark))

    def __str__(self) -> str:
        return f"{self.address}{self.marks}"


class Read(NamedTuple):
    """Predicted bytes: whatever was last written at an address."""

    address: Address
    size: int
    #: What nobody has written is 0, as opposed to anything.
    zeroed: bool

    def __str__(self) -> str:
        return f"the {self.size} bytes at {self.address}"


Prediction = str | Pointer | Read


def throws(exception: str) -> str:
    return f"throws {exception}"


def flag(value: bool) -> str:
    return TRUE if value else FALSE


def ends_trace(outcome: Prediction) -> bool:
    """The process died, or cannot be trusted any further."""
    return isinstance(outcome, str) and outcome.startswith(FATAL)


def is_failure(outcome: Prediction) -> bool:
    """The call did not return."""
    return isinstance(outcome, str) and outcome.startswith(_FAILED)


_place = matching(r"wild|[um]\d{1,9}[+-]\d{1,18}", "an address such as m0+0, u0+4 or null")
_exception = matching(r"[^\s#]{1,200}", "one exception name after 'throws'")
_signal = matching(r"crash [a-z0-9]{1,20}", "one word such as abort or segv after 'crash'")
_number = matching(r"-?\d{1,20}", "a number")

read_bytes = hex_matching(r"(?:[0-9a-f]{2}|\?\?)++", "bytes in hex, or ??")


def read_number(text: str) -> str:
    return str(int(_number(text)))


@lru_cache(maxsize=1 << 10)
def read_place(text: str) -> str:
    place, *marks = text.split()
    for mark in marks:
        if mark not in MARKS:
            raise unknown("word after an address", mark, MARKS)
    place = re.sub(r"[+-]\d+", lambda offset: f"{int(offset[0]):+d}", _place(place))
    return " ".join([place, *(mark for mark in MARKS if mark in marks)])


def read_outcome(op: Op, written: str) -> str:
    """The normal spelling of an outcome of `op`."""
    if not (words := written.split()):
        raise InputError("nothing follows '->'; write the outcome, or remove the arrow")
    text = " ".join(words).lower()
    first = text.partition(" ")[0]
    if text in WORDS or text in FAULTS:
        return text
    if first == "throws":
        return throws(_exception(" ".join(words[1:])))
    if first == "crash":
        return _signal(text)
    if first == "fault":
        raise unknown("fault", text, FAULTS)
    if op.returns is None:
        raise unknown("outcome", text, (*WORDS, "throws NAME", ABORT, SEGV, *FAULTS))
    return op.returns(text)
