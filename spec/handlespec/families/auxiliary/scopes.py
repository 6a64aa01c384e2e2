"""The exhaustive scope of the aux family."""

from collections.abc import Iterable
from itertools import product

from handlespec.core.scope import Scope, on_each

_TENSOR = "new t0 dtype=uint8 shape=8"
_PACKED = (_TENSOR, "allocate t0", "add t0 slot=0")
_PROBES = ("map {}", "resizable {}")
_GETS = ("get slot=0", "get slot=0 const=true")
_INJECT = "pack_inject=true"


def _sized(*sizes: int) -> list[str]:
    return [f"dtype=uint8 shape={size}" for size in sizes]


def _handlers(requests: Iterable[str], flags: Iterable[str]) -> list[str]:
    return [f"handler {{}} slot=0 {request} {flag}" for request, flag in product(requests, flags)]


def scopes(objects: int) -> list[Scope]:
    handlers = [f"a{number}" for number in range(objects)]
    effort = 10 ** max(objects - 2, 0)
    return [
        _flags(),
        _tensor_changes(),
        _nesting(handlers, effort),
        _descriptions(),
        _types(),
        _chains(),
    ]


def _flags() -> Scope:
    choices = product(("", _INJECT), ("", "bypass_alloc=true"), ("", "bypass_import=true"))
    requests = _sized(0, 4, 8, 16)
    wraps = [f"wrap {{}} t0 {r} {flag}" for r in requests for flag in ("", "bypass_import=true")]
    return Scope(
        "flags",
        "1 handler with every flag, asking for nothing, or for less, as much or more than 1 tensor",
        [
            *on_each(["a0"], *_handlers(requests, map(" ".join, choices)), *wraps, "destroy {}"),
            *on_each(["t0", "a0"], *_PROBES),
            *("allocate t0", "add t0 slot=0", "add t0 slot=0 const=true", *_GETS),
        ],
        starts=[[_TENSOR]],
    )


def _tensor_changes() -> Scope:
    on_tensor = ("allocate {}", "free {}", "destroy {}", "import {} null", "import {} u0+12")
    return Scope(
        "lender",
        "1 handler, and a packed tensor that is allocated, imported, freed or destroyed under it",
        [
            *on_each(["t0"], *on_tensor, "add {} slot=0", *_PROBES),
            *on_each(["a0"], *_handlers(_sized(8, 16), [_INJECT]), "destroy {}", *_PROBES),
            *("remove slot=0", "drop u0", "poke u0+12 0a0b", "peek u0+12 size=2", *_GETS),
        ],
        starts=[["buffer u0 size=16", _TENSOR]],
    )


def _nesting(handlers: list[str], effort: int) -> Scope:
    made = _handlers(_sized(8, 16), ("", _INJECT, f"{_INJECT} bypass_alloc=true"))
    other_slot = f"handler {{}} slot=1 dtype=uint8 shape=8 {_INJECT}"
    return Scope(
        "nesting",
        f"{len(handlers)} handlers of 2 sizes on 2 slots, destroyed in any order",
        [
            *on_each(handlers, *made, other_slot, "add {} slot=0", "destroy {}", *_PROBES),
            *("remove slot=0", "get slot=1", *_GETS),
        ],
        starts=[[], _PACKED],
        symmetric=handlers,
        states=2000 * effort,
    )


def _descriptions() -> Scope:
    first = [*_handlers([*_sized(0, 8), "info=t0"], [""]), "wrap {} t0 info=t0"]
    second = [*_handlers(["info=a0", "info=t0"], [""]), "wrap {} a0 info=a0", "wrap {} t0 info=a0"]
    return Scope(
        "descriptions",
        "2 handlers that share a description with each other or with 1 tensor",
        [
            *on_each(["a0"], *first),
            *on_each(["a1"], *second),
            *on_each(["t0", "a0", "a1"], "destroy {}", *_PROBES),
            *("allocate t0", "free t0", *_GETS[1:]),
        ],
        starts=[[_TENSOR], _PACKED],
        states=2000,
    )


def _types() -> Scope:
    requests = [f"dtype={d} shape={s}" for d, s in (("float32", 2), ("float16", 2), ("int32", 4))]
    wraps = [f"wrap {{}} t0 {request}" for request in requests]
    adds = [f"add t0 slot={slot} {flag}" for slot in (0, 1) for flag in ("", "const=true")]
    return Scope(
        "types",
        "1 handler of wider data types than its lender, which may be at an odd address; 2 slots",
        [
            *on_each(["a0"], *_handlers(requests, ("", _INJECT)), *wraps, "destroy {}"),
            *on_each(["t0", "a0"], *_PROBES),
            *("allocate t0", "import t0 u0+1", "poke u0+1 0a0b", "peek u0+0 size=16"),
            *(*adds, "remove slot=0", "remove slot=1", "get slot=1", *_GETS),
        ],
        starts=[["buffer u0 size=16", _TENSOR]],
        states=2000,
    )


def _chains() -> Scope:
    def borrowing(handler: str, lender: str) -> list[str]:
        wraps = (f"wrap {{}} {lender} {request}" for request in _sized(4, 8))
        return on_each([handler], *wraps, *_handlers(_sized(4, 8), [""]), *_PROBES)

    return Scope(
        "chains",
        "2 handlers of 2 sizes, of which the second may borrow what the first has borrowed",
        [
            *borrowing("a0", "t0"),
            *borrowing("a1", "a0"),
            "add a0 slot=0",
            "destroy a0",
            *on_each(["t0"], *_PROBES),
            *_GETS,
        ],
        starts=[_PACKED],
    )
