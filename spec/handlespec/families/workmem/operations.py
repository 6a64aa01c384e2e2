"""The operations of the workmem family."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from handlespec.core.calls import QUERY, READ, Op, Param, key
from handlespec.core.family import Family
from handlespec.core.results import Result
from handlespec.core.values import (
    FLAG,
    INTEGER,
    NUMBER,
    SIZE,
    Type,
    list_of,
    matching,
    name,
    one_of,
)
from handlespec.families.handle import operations as handle
from handlespec.families.workmem.boundaries import boundaries, lives
from handlespec.families.workmem.generators import GENERATORS
from handlespec.families.workmem.rewrites import in_one_layer
from handlespec.families.workmem.scopes import scopes
from handlespec.families.workmem.validation import Complaint
from handlespec.families.workmem.wiring import SIDES, Slot

_slot = matching(r"\d{1,9}:\d{1,9}", "a slot such as 2:1, which is layer 2, position 1")
_complaint = matching(
    r"(unknown|duplicate),(input|output),-?\d{1,10}", "ok, or a complaint such as unknown,output,5"
)


def _simpler_slots(slot: Slot) -> Iterator[Slot]:
    yield from (slot._replace(layer=layer) for layer in NUMBER.simpler(slot.layer))
    yield from (slot._replace(position=position) for position in NUMBER.simpler(slot.position))


def _read_complaint(text: str) -> str:
    fault, side, id = _complaint(text).split(",")
    return str(Complaint(fault, side, int(id)))


def _list(word: str, item: Type) -> Param:
    """A key that is left out when its list is empty."""
    items = list_of(item)
    emptiable = replace(items, simpler=lambda value: [(), *items.simpler(value)])
    return key(word, emptiable, default=())


def _fail_on_a_handle(args: Mapping[str, Any]) -> str | None:
    if args["fail"] and args["object"][0] == "h":
        return "only a working memory takes fail=; remove it, or write: allocate w0 fail=b0"
    return None


SLOT = Type(
    lambda word: Slot(*map(int, _slot(word).split(":"))),
    simpler=_simpler_slots,
    label="SLOT",
    boundaries=[Slot(layer, position) for position in (0, 1) for layer in (1, 0, 2)],
)
_HANDLE, _BLOCK = handle.HANDLE_NAME, name("b")
_MEMORY = Param("memory", name("w"))
_BINDING = (_MEMORY, Param("side", one_of("side", *SIDES)), Param("id", INTEGER))
_READS, _IDS = _list("reads", SLOT), _list("ids", INTEGER)

FAMILY = Family(
    "workmem",
    (
        *(handle.FAMILY.ops[op] for op in ("new", "import", "map")),
        Op(
            "layer",
            (Param("number", NUMBER), _list("in", _HANDLE), _list("out", _HANDLE)),
            on="layout",
            means="adds the next layer",
        ),
        Op(
            "input",
            (key("id", INTEGER), _READS),
            on="layout",
            means="binds an input to the slots that read it",
        ),
        Op(
            "output",
            (_IDS, key("from", SLOT), _READS),
            on="layout",
            means="binds outputs to the slot that writes them and those that read them",
        ),
        Op(
            "block",
            (
                Param("block", _BLOCK, makes=True),
                key("size", SIZE),
                key("source", one_of("source", "malloc", "dmabuf")),
            ),
            means="adds a block from a custom allocator",
        ),
        Op(
            "place",
            (Param("block", _BLOCK), key("offset", NUMBER)),
            on="layout",
            means="places the next managed tensor in a block, in bytes",
        ),
        Op(
            "construct",
            (replace(_MEMORY, makes=True), _list("managed", _HANDLE), _list("unmanaged", _HANDLE)),
            means="the constructor, which takes over the handles",
        ),
        Op(
            "allocate",
            (
                Param("object", name("wh")),
                key("fail", replace(_BLOCK, simpler=lambda _: [None]), default=None),
            ),
            objects_to=_fail_on_a_handle,
            means="Allocate; the allocator throws at the block fail",
        ),
        Op("free", (_MEMORY,), means="Free"),
        Op("destroy", (_MEMORY,), means="the destructor"),
        Op("is_allocated", (_MEMORY,), gives=FLAG, effect=QUERY, means="IsAllocated"),
        Op(
            "held",
            on="layout",
            gives=NUMBER,
            effect=QUERY,
            means="the bytes that the allocator has out",
        ),
        Op("handle", _BINDING, gives=_HANDLE, effect=QUERY, means="the handle of a binding"),
        Op(
            "connections",
            _BINDING,
            gives=list_of(SLOT),
            effect=QUERY,
            means="the slots connected to a binding",
        ),
        Op(
            "swap",
            (*_BINDING, Param("handle", _HANDLE)),
            means="puts a handle in those slots, as for a pre-imported tensor",
        ),
        Op(
            "slots",
            (
                _MEMORY,
                Param("layer", NUMBER),
                Param("side", one_of("side", "in", "out")),
                key("by", one_of("look-up", "index", "guid")),
            ),
            gives=list_of(_HANDLE),
            effect=QUERY,
            means="one side of a layer's WorkingMemDescriptor",
        ),
        Op("validate", (_MEMORY, _IDS), means="ValidateBindingIds"),
        Op(
            "complaint",
            (_MEMORY,),
            gives=Result("text", _read_complaint),
            effect=QUERY,
            means="what that last said: ok, or such as unknown,output,3 or duplicate,input,5",
        ),
        Op(
            "sync",
            (_MEMORY,),
            gives=list_of(_HANDLE),
            effect=READ,
            means="MemSyncOutputs: the handles that it mapped and unmapped",
        ),
    ),
    probes={
        "": ("held",),
        "h": ("map {}",),
        "w": ("is_allocated {}", "complaint {}", "slots {} 1 in by=index"),
    },
    scopes=scopes,
    generators=GENERATORS,
    boundaries=boundaries,
    lives=lives,
    scenarios=Path(__file__).with_name("scenarios.trace"),
    rewrites=in_one_layer,
)
