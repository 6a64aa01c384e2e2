"""The exhaustive scope of the workmem family. No names are symmetric, since `sync` sorts them."""

from collections.abc import Iterable
from itertools import product

from handlespec.core.scope import Scope
from handlespec.families.handle.scopes import KINDS
from handlespec.families.workmem.layout import Layout
from handlespec.families.workmem.wiring import SIDES

_PROBES = ("held", "is_allocated w0", "complaint w0", "slots w0 1 in by=index")
_LIFE = ("allocate w0", "free w0", "destroy w0")
_BUFFER = "buffer u0 size=16"
#: Layer 1 reads both what layer 0 reads and what it writes.
_LAYERS = ("layer 0 in=h0 out=h1", "layer 1 in=h1,h0")
_SLOTS = tuple(
    f"slots w0 {layer} {side} by={by}"
    for layer, side, by in product((0, 1), ("in", "out"), ("index", "guid"))
)


def _new(handle: str, kind: str = "importable", dtype: str = "float32") -> str:
    return f"new {handle} dtype={dtype} shape=2 kind={kind}"


def _probes(handles: Iterable[str]) -> list[str]:
    return [*_PROBES, *(f"map {handle}" for handle in handles)]


def _look_ups(*ids: int) -> list[str]:
    cases = product(("handle", "connections"), SIDES, ids)
    return [f"{op} w0 {side} {id}" for op, side, id in cases]


def scopes(objects: int) -> list[Scope]:
    return [_one_place(), _blocks(objects), _construction(), _swaps(), _ids()]


def _one_place() -> Scope:
    places = [("malloc", 0), ("malloc", 1), ("dmabuf", 0)]
    imports = ("u0+0 malloc", "u0+1 malloc", "u0+8 dmabuf", "null malloc")
    return Scope(
        "one-place",
        "1 handle of either kind, and 1 place: good, misaligned or of another source",
        [
            *(_new("h0", kind) for kind in KINDS),
            *(_BUFFER, "poke u0+0 0102030405060708", "peek u0+0 size=16", "drop u0"),
            "allocate h0",
            *(f"import h0 {words}" for words in imports),
            "construct w0 managed=h0",
            "allocate w0 fail=b0",
            *_LIFE,
            *_probes(["h0"]),
        ],
        starts=[
            (f"block b0 size=16 source={source}", f"place b0 offset={offset}")
            for source, offset in places
        ],
    )


def _blocks(count: int) -> Scope:
    handles = [f"h{number}" for number in range(count)]
    dtypes = ("float32", "float16", "uint8", "int32")
    made = [_new(handle, dtype=dtypes[at % 4]) for at, handle in enumerate(handles)]
    blocks = ("block b0 size=32 source=malloc", "block b1 size=24 source=malloc")
    plans = (
        [(0, 8 * at) for at in range(count)],
        [(1 - at % 2, 8 * (at // 2)) for at in range(count)],
        [(0, 2 + 2 * at) for at in range(count)],
        [(1, 20 - 4 * at) for at in range(count - 1)],
    )
    owners = [f"managed={','.join(order)}" for order in (handles, handles[::-1])]
    if count > 1:
        owners.append(f"managed={','.join(handles[1:])} unmanaged=h0")
    return Scope(
        "blocks",
        f"{count} handles, 2 blocks that may fail, and places apart, overlapping, short or too few",
        [
            *(f"construct w0 {lists}" for lists in owners),
            *_LIFE,
            "allocate w0 fail=b0",
            "allocate w0 fail=b1",
            "import h0 u0+0 malloc",
            *_probes(handles),
        ],
        starts=[
            (_BUFFER, *made, *blocks, *(f"place b{block} offset={at}" for block, at in plan))
            for plan in plans
        ],
    )


def _is_small(record: object) -> bool:
    if not isinstance(record, Layout):
        return True
    lines = record.network.inputs, record.network.outputs, record.blocks, record.places
    return sum(map(len, lines)) <= 2


def _construction() -> Scope:
    lines = (
        "input id=0 reads=0:0",
        "input id=0 reads=1:0,1:1",
        "input id=1 reads=0:0,2:0",
        "output ids=0 from=0:0 reads=1:1,1:0",
        "output ids=0 from=0:0",
        "output ids=0,1 from=0:0 reads=2:0",
        "output ids=1 from=0:0 reads=2:0",
        "output from=2:0 reads=1:0",
        "block b0 size=8 source=malloc",
        "place b0 offset=0",
    )
    return Scope(
        "construction",
        "up to 2 layers and 2 further lines, with repeated ids and missing layers",
        [
            *_LAYERS,
            *lines,
            "construct w0 managed=h0",
            *_look_ups(0, 1),
            "validate w0 ids=0",
            "sync w0",
            "slots w0 1 in by=guid",
            *_probes(["h0", "h1"]),
        ],
        starts=[(_new("h0", "managed"), "allocate h0", _new("h1"))],
        within=_is_small,
    )


def _swaps() -> Scope:
    handles = ("h0", "h1", "h2")
    bindings = (
        ("input id=0 reads=0:0,1:1", "output ids=0 from=0:0 reads=1:0"),
        ("output ids=0 from=0:0 reads=1:0,0:0", "output ids=1 from=0:0 reads=1:1"),
        ("input id=0 reads=0:0", "input id=0 reads=1:0", "output ids=0,1 from=0:0 reads=1:0"),
    )
    swaps = product(("input 0", "output 0", "output 1"), handles)
    memory = ("block b0 size=16 source=malloc", "place b0 offset=0", "place b0 offset=8")
    return Scope(
        "swaps",
        "2 layers, 3 sets of bindings, and 3 handles to swap in, of which 1 has no memory",
        [
            *(f"swap w0 {binding} {handle}" for binding, handle in swaps),
            *_look_ups(0),
            *_SLOTS,
            "slots w0 2 in by=guid",
            "sync w0",
            *_LIFE,
            *(probe for probe in _probes(handles) if probe not in _SLOTS),
        ],
        starts=[
            (*map(_new, handles), *_LAYERS, *lines, *memory, "construct w0 managed=h0,h1")
            for lines in bindings
        ],
    )


def _ids() -> Scope:
    bindings = (
        ("input id=1 reads=0:0", "input id=2 reads=1:1", "output ids=1 from=0:0 reads=1:0"),
        ("input id=0 reads=0:0", "output ids=1,2 from=0:0"),
        ("input id=1 reads=0:0", "input id=1 reads=1:1"),
    )
    vectors = (ids for length in (1, 2, 3) for ids in product("012", repeat=length))
    return Scope(
        "ids",
        "3 sets of bindings, and every list of up to 3 ids out of 3",
        [
            "validate w0",
            *(f"validate w0 ids={','.join(ids)}" for ids in vectors),
            *_probes(["h0", "h1"]),
        ],
        starts=[(_new("h0"), _new("h1"), *_LAYERS, *lines, "construct w0") for lines in bindings],
    )
