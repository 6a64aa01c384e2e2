"""The operations of the handle family."""

from dataclasses import replace
from pathlib import Path

from handlespec.core import limits
from handlespec.core.calls import QUERY, READ, WRITE, Op, Param, key
from handlespec.core.errors import InputError
from handlespec.core.family import Family
from handlespec.core.results import MADE_OR_NULL
from handlespec.core.values import (
    ADDRESS,
    BYTES,
    DTYPE,
    FLAG,
    NUMBER,
    SHAPE,
    Type,
    list_of,
    name,
    one_of,
)
from handlespec.families.handle.boundaries import boundaries
from handlespec.families.handle.generators import GENERATORS
from handlespec.families.handle.lives import lives
from handlespec.families.handle.scopes import scopes
from handlespec.families.handle.service import service

HANDLE_NAME = name("h")
KIND = one_of("kind", "managed", "importable")
SOURCE = one_of("source", "malloc", "dmabuf", "dmabuf-protected", "undefined")
CAPABILITY = one_of(
    "capability",
    "subtensors",
    "map-unmap",
    "in-place",
    "padding-required",
    "fallback-import-disabled",
)

_HANDLE, _MADE = Param("handle", HANDLE_NAME), Param("handle", HANDLE_NAME, makes=True)
_TENSOR = (key("dtype", DTYPE), key("shape", SHAPE))
_IMPORT = (_HANDLE, Param("address", ADDRESS), Param("source", SOURCE))
_PARENT, _NUMBERS = key("of", HANDLE_NAME), list_of(NUMBER)


def _read_manager(word: str) -> int:
    number: int = NUMBER.read(word)
    if number >= limits.MANAGERS:
        raise InputError(f"manager={number} is over the limit of {limits.MANAGERS - 1}")
    return number


_MANAGER = key(
    "manager",
    replace(NUMBER, read=_read_manager, boundaries=(0, 1), draws=None, needs=lambda _: "managers"),
    default=0,
)


def _query(op: str, answer: Type, means: str) -> Op:
    return Op(op, (_HANDLE,), gives=answer, effect=QUERY, optional=True, means=means)


def _of_the_factory(op: str, question: Param, answer: Type, means: str) -> Op:
    return Op(op, (question,), on="factory", gives=answer, effect=QUERY, optional=True, means=means)


FAMILY = Family(
    "handle",
    (
        Op(
            "new",
            (_MADE, *_TENSOR, key("kind", KIND), _MANAGER),
            means="a handle that takes the manager, or one for importing",
        ),
        Op("manage", (_HANDLE,), means="Manage: starts a lifetime in a pool"),
        Op("allocate", (_HANDLE,), means="Allocate: ends that, or takes own storage"),
        Op("acquire", (_MANAGER,), on="manager", means="the manager's Acquire"),
        Op("release", (_MANAGER,), on="manager", means="the manager's Release"),
        Op("map", (_HANDLE,), gives=ADDRESS, effect=QUERY, means="Map"),
        Op("unmap", (_HANDLE,), means="Unmap"),
        Op("import", _IMPORT, gives=FLAG, means="Import"),
        Op("can_import", _IMPORT, gives=FLAG, effect=QUERY, means="CanBeImported"),
        Op("import_flags", (_HANDLE,), gives=NUMBER, effect=QUERY, means="GetImportFlags"),
        Op("copy_in", (_HANDLE, Param("data", BYTES)), effect=WRITE, means="CopyInFrom, whole"),
        Op("copy_out", (_HANDLE,), gives=BYTES, effect=READ, means="CopyOutTo, whole"),
        Op(
            "decorate",
            (_MADE, _PARENT, *_TENSOR),
            gives=MADE_OR_NULL,
            means="DecorateTensorHandle",
        ),
        Op("destroy", (_HANDLE,), means="the destructor"),
        Op("unimport", (_HANDLE,), optional=True, means="Unimport"),
        Op(
            "subtensor",
            (_MADE, _PARENT, key("shape", SHAPE), key("origin", _NUMBERS)),
            gives=MADE_OR_NULL,
            optional=True,
            # Arm NN reads one number of the origin for each dimension.
            undefined_if=lambda args: len(args["origin"]) != len(args["shape"]),
            means="the factory's CreateSubTensorHandle",
        ),
        Op(
            "device_write",
            (_HANDLE, Param("data", BYTES)),
            effect=WRITE,
            optional=True,
            means="a workload writes the whole tensor",
        ),
        Op(
            "device_read",
            (_HANDLE,),
            gives=BYTES,
            effect=READ,
            optional=True,
            means="a workload reads the whole tensor",
        ),
        _query("parent", HANDLE_NAME, means="GetParent, or null"),
        _query("shape", SHAPE, means="GetShape"),
        _query("strides", _NUMBERS, means="GetStrides, in bytes"),
        _query("kept", FLAG, means="whether a decorated handle's parent holds it too"),
        _of_the_factory(
            "factory_flags",
            Param("side", one_of("side", "import", "export")),
            NUMBER,
            means="the import factory's GetImportFlags or GetExportFlags",
        ),
        _of_the_factory(
            "capability",
            Param("name", CAPABILITY),
            FLAG,
            means="what the factory says that it supports",
        ),
    ),
    probes={"h": ("map {}",)},
    scopes=scopes,
    generators=GENERATORS,
    service=service,
    boundaries=boundaries,
    lives=lives,
    scenarios=Path(__file__).with_name("scenarios.trace"),
)
