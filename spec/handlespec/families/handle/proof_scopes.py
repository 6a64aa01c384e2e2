"""The scope in which the laws are proved of a handle table.

What the caller knows multiplies the states, so each scope is narrower than the family's own.
"""

from dataclasses import replace

from handlespec.core.scope import Scope, on_each
from handlespec.core.values import ELEMENT_BYTES
from handlespec.families.handle.pooling import Manager
from handlespec.families.handle.scopes import KINDS

_BUFFER = "buffer u0 size=32"
_LIFE = ("manage {}", "allocate {}", "destroy {}", "map {}")
_POOL = ("acquire", "release")
_DATA = "0102030405060708"
_COPIES = ("copy_out {}", f"copy_in {{}} {_DATA}")
_DEVICE = ("device_read {}", f"device_write {{}} {_DATA}")


def _new(*kinds: str) -> list[str]:
    return [f"new {{}} dtype=float32 shape=2 kind={kind}" for kind in kinds]


def _imports(*arguments: str) -> list[str]:
    return [f"{op} {{}} {words}" for op in ("import", "can_import") for words in arguments]


def scopes(objects: int) -> list[Scope]:
    pair, three = ([f"h{n}" for n in range(count)] for count in (objects, max(objects, 3)))
    states = 5000 * 10 ** max(objects - 2, 0)
    imports = _imports("u0+0 malloc", "u1+8 malloc", "u0+1 malloc", "u0+8 dmabuf", "null malloc")
    queries = [f"{op} {{}}" for op in ("unmap", "unimport", "import_flags", "shape", "parent")]
    typed = [f"new {{}} dtype={dtype} shape=1x1 kind=importable" for dtype in ELEMENT_BYTES]
    views = [f"decorate h1 of=h0 dtype=uint8 shape={size}" for size in (8, 16)]
    views += [f"subtensor h1 of=h0 shape={size} origin=1" for size in (1, 2)]
    narrow = [
        Scope(
            "life",
            "1 handle of either kind; good, misaligned and null addresses, and a wrong source",
            [
                *on_each(["h0"], *_new(*KINDS), *_LIFE, *imports, *_COPIES, *_DEVICE, *queries),
                *(*_POOL, "drop u0", f"poke u0+0 {_DATA}", "peek u0+0 size=8"),
            ],
            starts=[[_BUFFER, "buffer u1 size=32"]],
        ),
        Scope(
            "factory",
            "what the factory says, 1 handle of either kind, and a view of all of it",
            [
                *("factory_flags import", "factory_flags export", "capability subtensors"),
                *on_each(["h0"], *_new(*KINDS)),
                "subtensor h1 of=h0 shape=2 origin=0",
                *("decorate h1 of=h0 dtype=uint8 shape=8", "kept h1"),
            ],
        ),
        Scope(
            "types",
            "1 importable handle of every data type, and every alignment up to 8",
            on_each(
                ["h0"], *typed, "copy_out {}", *_imports(*(f"u0+{n} malloc" for n in (1, 2, 4, 8)))
            ),
            starts=[[_BUFFER]],
        ),
        Scope(
            "sharing",
            f"{objects} managed handles with own storage, a pool or 1 buffer between them",
            [*on_each(pair, *_new("managed"), *_LIFE, "import {} u0+0 malloc", *_COPIES), *_POOL],
            starts=[[_BUFFER]],
            symmetric=pair,
            states=states,
        ),
        Scope(
            "pools",
            f"{len(three)} managed handles, their lifetimes in any order",
            [*on_each(three, "manage {}", "allocate {}", "map {}"), *_POOL],
            starts=[on_each(three, *_new("managed"))],
            symmetric=three,
            states=states,
        ),
        Scope(
            "views",
            "1 handle and a view of it that fits or does not",
            [
                *on_each(["h0"], *_new(*KINDS)),
                *on_each(["h0", "h1"], *_LIFE, "import {} u0+0 malloc", *_COPIES),
                *(*views, *_POOL),
            ],
            starts=[[_BUFFER]],
        ),
    ]
    return [replace(scope, within=_offers_few) for scope in narrow]


def _offers_few(record: object) -> bool:
    """Allocating again and again would offer a pool without end."""
    return not isinstance(record, Manager) or len(record.offered) <= record.pools + 1
