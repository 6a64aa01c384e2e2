"""The exhaustive scope of the handle family."""

from collections.abc import Callable, Iterable
from itertools import product

from handlespec.core.boundaries import data
from handlespec.core.limits import STATES_IN_SCOPE
from handlespec.core.scope import Scope, on_each
from handlespec.core.values import BASIC_DTYPES, ELEMENT_BYTES
from handlespec.families.handle.pooling import Manager

KINDS = ("managed", "importable")
_BUFFERS = ("buffer u0 size=32", "buffer u1 size=32")
_LIFE = ("manage {}", "allocate {}", "destroy {}", "map {}")
_MANAGER = ("acquire", "release")
_GOOD, _OTHER, _MISALIGNED = "u0+0 malloc", "u1+8 malloc", "u0+1 malloc"


def _new(dtypes: Iterable[str], shapes: Iterable[str], kinds: Iterable[str]) -> list[str]:
    return [f"new {{}} dtype={d} shape={s} kind={k}" for d, s, k in product(dtypes, shapes, kinds)]


def _imports(*arguments: str) -> list[str]:
    return [f"{op} {{}} {words}" for op in ("import", "can_import") for words in arguments]


def _copies(*sizes: int) -> list[str]:
    return ["copy_out {}", *(f"copy_in {{}} {_data(size)}" for size in sizes)]


def _device(*sizes: int) -> list[str]:
    return ["device_read {}", *(f"device_write {{}} {_data(size)}" for size in sizes)]


def _data(size: int) -> str:
    return bytes(range(1, size + 1)).hex()


def _offers_at_most(count: int) -> Callable[[object], bool]:
    """A pool that is offered again and again would make the states endless."""

    def within(record: object) -> bool:
        if not isinstance(record, Manager):
            return True
        repeats = len(record.offered) - len(set(record.offered))
        return record.pools <= count and repeats <= (record.pools == 1)

    return within


def scopes(objects: int) -> list[Scope]:
    return [
        _arguments(),
        _sharing(objects),
        _pools(max(objects, 3)),
        _types(),
        _loans(),
        _views(),
        _options(),
    ]


def _arguments() -> Scope:
    offsets = [f"u0+{offset} malloc" for offset in (0, 1, 2, 4, 8, 28)]
    sources = [f"u0+8 {source}" for source in ("dmabuf", "dmabuf-protected", "undefined")]
    queries = ["unmap {}", "import_flags {}", "unimport {}", "shape {}", "strides {}", "parent {}"]
    on_handle = [
        *_new(BASIC_DTYPES, ["2x1"], KINDS),
        *_LIFE,
        *_imports(*offsets, *sources, "u0+1 dmabuf", "null malloc", "null dmabuf"),
        *_copies(2, 4, 8, 16),
        *queries,
        "subtensor h1 of={} shape=1x1 origin=1,0",
    ]
    on_buffer = ["poke u0+0 " + bytes(range(65, 97)).hex(), "peek u0+0 size=32", "drop u0"]
    return Scope(
        "arguments",
        "1 handle of each basic data type, source and class of address",
        [*on_each(["h0"], *on_handle), *_MANAGER, *on_buffer],
        starts=[_BUFFERS[:1]],
        within=_offers_at_most(2),
    )


def _sharing(count: int) -> Scope:
    handles = [f"h{number}" for number in range(count)]
    on_handle = [
        *_new(["float32"], ["1", "4"], KINDS),
        *_LIFE,
        *_imports(_GOOD, _OTHER, _MISALIGNED, "u1+0 dmabuf"),
        *_copies(4, 16),
    ]
    return Scope(
        "sharing",
        f"{count} handles of 2 kinds and 2 sizes, 2 buffers, a misaligned address, a wrong source",
        [*on_each(handles, *on_handle), *_MANAGER, "peek u0+0 size=32"],
        starts=[_BUFFERS],
        symmetric=handles,
        within=_offers_at_most(count),
        states=20_000 if count < 3 else STATES_IN_SCOPE,
    )


def _pools(count: int) -> Scope:
    handles = [f"h{number}" for number in range(count)]
    on_handle = [*_new(["float32"], ["1", "4"], ["managed"]), *_LIFE]
    return Scope(
        "pools",
        f"{count} managed handles of 2 sizes; a lone pool may be offered twice",
        [*on_each(handles, *on_handle), *_MANAGER],
        symmetric=handles,
        within=_offers_at_most(count),
        states=20_000 if count < 4 else STATES_IN_SCOPE,
    )


def _types() -> Scope:
    on_both = [*_LIFE, *_imports(_GOOD, _MISALIGNED, "u0+4 malloc"), *_copies(8), "strides {}"]
    # Fast paths and caches mostly begin at some size or rank, which no other scope reaches.
    large = [*_new(["int64"], ["2x3x4x6"], KINDS), f"copy_in {{}} {data(1152)}"]
    return Scope(
        "types",
        "2 handles of different data types, of one size or 8 and 1,152 bytes, and addresses that"
        " suit only one",
        [
            *on_each(["h0"], *_new(["float32"], ["2"], KINDS), *large),
            *on_each(["h0"], *_imports("u0+0 dmabuf")),
            *on_each(["h1"], *_new(["uint8"], ["2x4"], KINDS)),
            *on_each(["h0", "h1"], *on_both),
            *_MANAGER,
        ],
        starts=[["buffer u0 size=1160"]],
        within=_offers_at_most(1),
    )


def _loans() -> Scope:
    handles = [f"h{number}" for number in range(4)]
    imports = (f"import {{}} {words}" for words in (_GOOD, _OTHER, _MISALIGNED))
    on_handle = [*_new(["float32"], ["4"], ["importable"]), *imports, "destroy {}", "map {}"]
    return Scope(
        "loans",
        "4 handles that import 2 buffers, or are refused",
        on_each(handles, *on_handle),
        starts=[_BUFFERS],
        symmetric=handles,
    )


def _views() -> Scope:
    on_both = [*_LIFE, *_imports(_GOOD, _MISALIGNED), *_copies(8), "import_flags {}", "unmap {}"]
    views = [f"decorate h1 of=h0 dtype=uint8 shape={size}" for size in (8, 16)]
    return Scope(
        "views",
        "1 handle, 2 views of it, as large or larger, and another handle to share its pool",
        [
            *on_each(["h0"], *_new(["float32"], ["2"], KINDS)),
            *on_each(["h0", "h1"], *on_both),
            *views,
            "decorate h2 of=h1 dtype=uint8 shape=8",
            "decorate h2 of=h0 dtype=float16 shape=2x2",
            *on_each(["h1", "h2"], "shape {}", "strides {}", "kept {}"),
            *on_each(["h3"], *_new(["float32"], ["2"], ["managed"]), "manage {}", "map {}"),
            *("map h2", *_MANAGER),
        ],
        starts=[_BUFFERS[:1]],
        within=_offers_at_most(2),
    )


def _options() -> Scope:
    """What a target need not offer."""
    dtypes = [dtype for dtype in ELEMENT_BYTES if dtype not in BASIC_DTYPES]
    on_handle = [
        *_new(["uint8", *dtypes], ["2"], KINDS),
        "new {} dtype=float32 shape=scalar kind=managed",
        *_LIFE,
        *_imports(_GOOD, _MISALIGNED),
        *_copies(2, 4),
        *_device(2, 4),
        "strides {}",
    ]
    in_second_manager = [
        "new h1 dtype=uint8 shape=2 kind=managed manager=1",
        *on_each(["h1"], *_LIFE),
    ]
    of_factory = [
        *(f"factory_flags {side}" for side in ("import", "export")),
        *(f"capability {name}" for name in ("subtensors", "map-unmap")),
    ]
    return Scope(
        "options",
        "1 handle of each optional data type, the device's side, and 1 of a second manager",
        [
            *on_each(["h0"], *on_handle),
            *in_second_manager,
            *_MANAGER,
            *on_each(_MANAGER, "{} manager=1"),
            *of_factory,
        ],
        starts=[_BUFFERS[:1]],
        within=_offers_at_most(1),
        states=4_000,
    )
