"""The operations of the handle family."""

from dataclasses import replace
from pathlib import Path

from handlespec.core import limits
from handlespec.core.calls import Op, Param, key
from handlespec.core.errors import InputError
from handlespec.core.family import Family
from handlespec.core.outcomes import read_bytes, read_number, read_place
from handlespec.core.values import (
    ADDRESS,
    BYTES,
    DTYPE,
    NUMBER,
    SHAPE,
    Type,
    list_of,
    name,
    one_of,
)
from handlespec.families.handle.boundaries import boundaries
from handlespec.families.handle.generators import GENERATORS
from handlespec.families.handle.scopes import scopes

HANDLE_NAME = name("h")
KIND = one_of("kind", "managed", "importable")
SOURCE = one_of("source", "malloc", "dmabuf", "dmabuf-protected", "undefined")

_HANDLE, _MADE = Param("handle", HANDLE_NAME), Param("handle", HANDLE_NAME, makes=True)
_TENSOR = (key("dtype", DTYPE), key("shape", SHAPE))
_IMPORT = (_HANDLE, Param("address", ADDRESS), Param("source", SOURCE))
_PARENT, _NUMBERS = key("of", HANDLE_NAME), list_of(NUMBER)


def _read_manager(word: str) -> int:
    number: int = NUMBER.read(word)
    if number >= limits.MANAGERS:
        raise InputError(f"manager={number} is over the limit of {limits.MANAGERS - 1}")
    return number


_MANAGER = key("manager", replace(NUMBER, read=_read_manager, needs=lambda _: "managers"), 0)


def _query(op: str, answer: Type) -> Op:
    return Op(op, (_HANDLE,), returns=lambda text: answer.write(answer.read(text)), optional=True)


FAMILY = Family(
    "handle",
    (
        Op("new", (_MADE, *_TENSOR, key("kind", KIND), _MANAGER)),
        Op("manage", (_HANDLE,)),
        Op("allocate", (_HANDLE,)),
        Op("acquire", (_MANAGER,), on="manager"),
        Op("release", (_MANAGER,), on="manager"),
        Op("map", (_HANDLE,), returns=read_place, access=True),
        Op("unmap", (_HANDLE,)),
        Op("import", _IMPORT),
        Op("can_import", _IMPORT),
        Op("import_flags", (_HANDLE,), returns=read_number),
        Op("copy_in", (_HANDLE, Param("data", BYTES)), access=True),
        Op("copy_out", (_HANDLE,), returns=read_bytes, access=True),
        Op("decorate", (_MADE, _PARENT, *_TENSOR)),
        Op("destroy", (_HANDLE,)),
        Op("unimport", (_HANDLE,), optional=True),
        Op(
            "subtensor",
            (_MADE, _PARENT, key("shape", SHAPE), key("origin", _NUMBERS)),
            optional=True,
        ),
        Op("device_write", (_HANDLE, Param("data", BYTES)), access=True, optional=True),
        Op("device_read", (_HANDLE,), returns=read_bytes, access=True, optional=True),
        _query("parent", HANDLE_NAME),
        _query("shape", SHAPE),
        _query("strides", _NUMBERS),
    ),
    probes={"h": ("map {}",)},
    scopes=scopes,
    generators=GENERATORS,
    boundaries=boundaries,
    scenarios=Path(__file__).with_name("scenarios.trace"),
)
