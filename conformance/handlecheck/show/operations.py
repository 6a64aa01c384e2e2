"""Operations in words: how each is called, what it gives and what it means."""

from collections.abc import Iterable
from typing import NamedTuple

from handlespec import DTYPE, Op, Param, Type
from handlespec.core.caller import END
from handlespec.core.calls import REQUIRED

_RESULTS = {
    "nothing": "ok",
    "made": "ok",
    "made_or_null": "ok|null",
    "status": "ok|error",
    "flag": "true|false",
}
_PLACEHOLDERS = {"number": "N", "integer": "INT", "size": "SIZE", "bytes": "HEX"}


class Described(NamedTuple):
    call: str
    gives: str
    means: str


def described(ops: Iterable[Op]) -> list[Described]:
    return [Described(_call(op), _gives(op), _means(op)) for op in ops]


def _call(op: Op) -> str:
    return " ".join([op.name, *map(_argument, op.params)])


def _argument(param: Param) -> str:
    value = _placeholder(param.type, param.name)
    if param.default not in (REQUIRED, None) and param.type.kind in ("flag", "choice"):
        others = (each for each in param.type.boundaries if each != param.default)
        value = "|".join(map(param.type.write, others))
    word = f"{param.name}={value}" if param.keyed else value
    return word if param.default is REQUIRED else f"[{word}]"


def _placeholder(type: Type, otherwise: str) -> str:
    if type is DTYPE:
        return "DTYPE"
    if type.item:
        return f"{_placeholder(type.item, otherwise)},..."
    if words := type.choices or [f"{letter}N" for letter in type.letters]:
        return "|".join(words)
    return type.label or _PLACEHOLDERS.get(type.kind) or (type.kind or otherwise).upper()


def _gives(op: Op) -> str:
    if op is END.op:
        return "clean|leak"
    if op.result.kind in _RESULTS:
        return _RESULTS[op.result.kind]
    return _placeholder(op.gives, "text") if isinstance(op.gives, Type) else "TEXT"


def _means(op: Op) -> str:
    if op.needs:
        return f"{op.means} (if it accepts {op.needs})"
    return f"{op.means} (optional)".strip() if op.optional else op.means
