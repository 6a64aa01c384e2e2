"""The operations of the aux family."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from handlespec.core.calls import QUERY, Op, Param, key
from handlespec.core.family import Family
from handlespec.core.results import STATUS, Result
from handlespec.core.values import ADDRESS, DTYPE, FLAG, INTEGER, SHAPE, matching, name
from handlespec.families.allocator.operations import (
    OPTIONAL_DESCRIPTION,
    TENSOR,
    TENSOR_NAME,
    half_a_description,
    is_scalar,
)
from handlespec.families.auxiliary.boundaries import boundaries, lives
from handlespec.families.auxiliary.generators import GENERATORS
from handlespec.families.auxiliary.scopes import scopes

_EITHER_NAME = name("ta")
_EITHER, _HANDLER = Param("tensor", _EITHER_NAME), Param("handler", name("a"), makes=True)
_REQUEST = (*OPTIONAL_DESCRIPTION, key("info", _EITHER_NAME, None))
_SLOT, _CONST = key("slot", INTEGER), key("const", FLAG, False)
_BYPASS_IMPORT = key("bypass_import", FLAG, False)
_FLAGS = (key("pack_inject", FLAG, False), key("bypass_alloc", FLAG, False), _BYPASS_IMPORT)

_read_packed = matching(r"[ta]\d{1,9}( freed)?", "null, or a name such as t0 or 'a0 freed'")


def _bad_request(args: Mapping[str, Any]) -> str | None:
    if args["handler"] in (args["info"], args.get("source")):
        return "a handler cannot be made from itself"
    if (args["info"] is None) == (args["dtype"] is None):
        return "give either dtype= and shape=, or info="
    return half_a_description(args)


FAMILY = Family(
    "aux",
    (
        Op(
            "new",
            (Param("tensor", TENSOR_NAME, makes=True), key("dtype", DTYPE), key("shape", SHAPE)),
            undefined_if=is_scalar,
            means="a Tensor, with init",
        ),
        Op("allocate", (TENSOR,), means="allocate"),
        Op("free", (TENSOR,), means="free"),
        Op("import", (TENSOR, Param("address", ADDRESS)), gives=STATUS, means="import_memory"),
        Op(
            "add",
            (_EITHER, _SLOT, _CONST),
            on="pack",
            means="the pack's add_tensor or add_const_tensor",
        ),
        Op("remove", (_SLOT,), on="pack", means="remove_tensor"),
        Op(
            "get",
            (_SLOT, _CONST),
            on="pack",
            gives=Result("text", _read_packed),
            effect=QUERY,
            means="get_tensor or get_const_tensor: null, a name, or a name and freed",
        ),
        Op(
            "handler",
            (_HANDLER, _SLOT, *_REQUEST, *_FLAGS),
            objects_to=_bad_request,
            undefined_if=is_scalar,
            means="the constructor from a slot of the pack",
        ),
        Op(
            "wrap",
            (_HANDLER, Param("source", _EITHER_NAME), *_REQUEST, _BYPASS_IMPORT),
            objects_to=_bad_request,
            undefined_if=is_scalar,
            means="the constructor from a tensor",
        ),
        Op("map", (_EITHER,), gives=ADDRESS, effect=QUERY, means="buffer"),
        Op("resizable", (_EITHER,), gives=FLAG, effect=QUERY, means="is_resizable"),
        Op("destroy", (_EITHER,), means="the destructor"),
    ),
    probes={
        "": ("get slot=0 const=true",),
        "t": ("map {}", "resizable {}"),
        "a": ("map {}", "resizable {}"),
    },
    scopes=scopes,
    generators=GENERATORS,
    boundaries=boundaries,
    lives=lives,
    scenarios=Path(__file__).with_name("scenarios.trace"),
)
