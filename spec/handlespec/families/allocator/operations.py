"""The operations of the allocator family."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from handlespec.core import limits
from handlespec.core.calls import QUERY, READ, WRITE, Op, Param, key
from handlespec.core.family import Family
from handlespec.core.results import STATUS
from handlespec.core.values import (
    ADDRESS,
    BYTES,
    DTYPE,
    FLAG,
    INTEGER,
    NUMBER,
    SHAPE,
    SIZE,
    Space,
    list_of,
    name,
    one_of,
)
from handlespec.families.allocator.boundaries import boundaries, lives
from handlespec.families.allocator.generators import GENERATORS
from handlespec.families.allocator.scopes import scopes

TENSOR_NAME = name("t")
TENSOR = Param("tensor", TENSOR_NAME)
OPTIONAL_DESCRIPTION = (key("dtype", DTYPE, None), key("shape", SHAPE, None))
_COORDS = list_of(INTEGER)
_AT = key("at", _COORDS, ())
_USUALLY_TRUE = replace(FLAG, simpler=lambda flag: () if flag else (True,))
_ALIGNMENT = replace(SIZE, boundaries=(64, 1, 4, 16, 128, 256, 4096), draws=None)
_FACT = one_of("fact", "size", "offset", "rank", "stride")


def half_a_description(args: Mapping[str, Any]) -> str | None:
    if (args["dtype"] is None) != (args["shape"] is None):
        return "dtype= and shape= go together; give both or neither"
    return None


def is_scalar(args: Mapping[str, Any]) -> bool:
    """Compute Library has no tensors of rank 0."""
    return bool(args["shape"] == ())


def _bad_new(args: Mapping[str, Any]) -> str | None:
    if args["from"] == args["tensor"]:
        return "a tensor cannot be made from itself"
    if args["from"] and args["dtype"]:
        return "from= brings its own description; remove dtype= and shape="
    if args["alignment"] and not args["dtype"]:
        return "alignment= needs dtype= and shape="
    if args["alignment"].bit_count() > 1:
        return f"the alignment must be a power of two, not {args['alignment']}"
    return half_a_description(args)


def _bad_import(args: Mapping[str, Any]) -> str | None:
    if args["owning"] and not (args["address"] and args["address"].space is Space.BUFFER):
        return "owning=true needs an address in a buffer, such as u0+0"
    return None


def _bad_info(args: Mapping[str, Any]) -> str | None:
    if (args["fact"] == "stride") != (args["dim"] is not None):
        return "stride and dim= go together; write: info t0 stride dim=0"
    if (args["dim"] or 0) >= limits.RANK:
        return f"dim= must be below {limits.RANK}"
    return None


def _too_many_coords(args: Mapping[str, Any]) -> str | None:
    if len(args.get("coords") or args["at"]) > limits.RANK:
        return f"there may be at most {limits.RANK} coordinates"
    return None


FAMILY = Family(
    "allocator",
    (
        Op(
            "new",
            (
                Param("tensor", TENSOR_NAME, makes=True),
                *OPTIONAL_DESCRIPTION,
                key("alignment", _ALIGNMENT, 0),
                key("from", TENSOR_NAME, None),
            ),
            objects_to=_bad_new,
            undefined_if=is_scalar,
            means="the constructor and, with a description, init; with from, move construction",
        ),
        Op("move", (TENSOR, key("from", TENSOR_NAME)), means="move assignment"),
        Op("allocate", (TENSOR,), means="allocate"),
        Op("free", (TENSOR,), means="free"),
        Op("destroy", (TENSOR,), means="the destructor"),
        Op(
            "import",
            (TENSOR, Param("address", ADDRESS), key("owning", FLAG, False)),
            gives=STATUS,
            objects_to=_bad_import,
            means="import_memory, of a bare pointer or an owning share",
        ),
        Op(
            "subtensor",
            (
                TENSOR,
                Param("parent", TENSOR_NAME),
                key("coords", _COORDS),
                key("dtype", DTYPE),
                key("shape", SHAPE),
                key("format", _USUALLY_TRUE, True),
            ),
            objects_to=_too_many_coords,
            undefined_if=is_scalar,
            means="init of the first as a view of the second; format=false uses a DataType",
        ),
        Op("manage", (TENSOR,), means="the group's manage"),
        Op("populate", on="group", means="the manager's populate, or finalize in 18.05"),
        Op("acquire", on="group", means="the group's acquire"),
        Op("release", on="group", means="the group's release"),
        Op("map", (TENSOR,), gives=ADDRESS, effect=QUERY, means="buffer"),
        Op("lock", (TENSOR,), gives=ADDRESS, effect=QUERY, means="lock, then unlock"),
        Op("resizable", (TENSOR,), gives=FLAG, effect=QUERY, means="is_resizable"),
        Op(
            "info",
            (TENSOR, Param("fact", _FACT), key("dim", NUMBER, None)),
            gives=NUMBER,
            effect=QUERY,
            objects_to=_bad_info,
            means="from the description; all but the rank in bytes. dim goes with stride",
        ),
        Op(
            "read",
            (TENSOR, key("size", SIZE), _AT),
            gives=BYTES,
            effect=READ,
            objects_to=_too_many_coords,
            means="the bytes at ptr_to_element",
        ),
        Op(
            "write",
            (TENSOR, Param("data", BYTES), _AT),
            effect=WRITE,
            objects_to=_too_many_coords,
            means="the same, written",
        ),
    ),
    probes={"t": ("map {}", "resizable {}")},
    scopes=scopes,
    generators=GENERATORS,
    boundaries=boundaries,
    lives=lives,
    scenarios=Path(__file__).with_name("scenarios.trace"),
)
