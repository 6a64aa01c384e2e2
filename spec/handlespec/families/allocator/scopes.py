"""The exhaustive scope of the allocator family. Its states have no end, so depth is bounded."""

from itertools import permutations

from handlespec.core.scope import Scope, on_each

_BUFFER = "buffer u0 size=16"
_GROUP = ("populate", "acquire", "release")
_PROBES = ("map {}", "resizable {}")
_POOLED = ("manage t0", "allocate t0", "populate")
_PAIR = ("t0", "t1")
_BYTES = ("write t0 01020304", "read t0 size=4")
_VIEW = "subtensor t1 t0 coords=1 dtype=uint8 shape=2"


def _new(tensor: str, shape: object) -> str:
    return f"new {tensor} dtype=uint8 shape={shape}"


def scopes(objects: int) -> list[Scope]:
    tensors = [f"t{number}" for number in range(objects)]
    effort = 10 ** max(objects - 2, 0)
    return [
        _imports(),
        _sharing(),
        _layouts(),
        _rounds(tensors, effort),
        _blobs(),
        _views(),
        _moves(),
        _handovers(),
    ]


def _imports() -> Scope:
    made = ("new t0", _new("t0", 0), _new("t0", 8), f"{_new('t0', 8)} alignment=128")
    addresses = ("null", "u0+0", "u0+12")
    return Scope(
        "imports",
        "1 tensor of 3 sizes and 2 alignments; null, fitting, short and misaligned addresses",
        [
            *made,
            *(f"import t0 {address}" for address in addresses),
            *on_each(["t0"], "allocate {}", "free {}", "destroy {}", "manage {}", "lock {}"),
            *on_each(["t0"], "read {} size=4", "write {} 01020304", *_PROBES),
            *_GROUP,
            "drop u0",
        ],
        starts=[[_BUFFER]],
        states=600,
    )


def _sharing() -> Scope:
    on_tensor = (
        "import {} u0+0",
        "import {} u0+0 owning=true",
        "free {}",
        "destroy {}",
        "manage {}",
    )
    return Scope(
        "sharing",
        "2 tensors that import 1 buffer, owning it or not",
        [*on_each(_PAIR, *on_tensor, *_PROBES), "drop u0", "poke u0+0 0a0b", "peek u0+0 size=2"],
        starts=[[_BUFFER, _new("t0", 4), _new("t1", 4)]],
        symmetric=_PAIR,
    )


def _layouts() -> Scope:
    parents = [("uint8", "4"), ("float16", "4x3"), ("int32", "3x2x2"), ("float32", "3x2x2x2")]
    places = [("1", "2"), ("1,1", "2x2"), ("0,2", "3x1"), ("0,7", "1"), ("1,0,1", "2x2x1")]
    places += [("1,1,0,0", "2x1x2x2"), ("-1", "1"), ("0,-1", "1"), ("3", "2")]
    views = [f"subtensor t1 t0 coords={at} dtype=float16 shape={shape}" for at, shape in places]
    facts = ("size", "offset", "rank", *(f"stride dim={dim}" for dim in range(4)))
    touches = [f"{call} at={at}" for call in ("read {} size=2", "write {} 0102") for at in "01"]
    return Scope(
        "layouts",
        "a tensor of each data type and of rank 1 to 4, and 10 views of it",
        [
            *views,
            f"{_VIEW} format=false",
            *on_each(_PAIR, *(f"info {{}} {fact}" for fact in facts), *touches, *_PROBES),
            *on_each(_PAIR, "lock {}", "read {} size=1 at=1,1", "write {} 03 at=1,1"),
        ],
        starts=[
            [f"new t0 dtype={dtype} shape={shape}", "allocate t0", "new t1"]
            for dtype, shape in parents
        ],
    )


def _rounds(tensors: list[str], effort: int) -> Scope:
    on_tensor = ("manage {}", "allocate {}", "free {}", "destroy {}", "import {} u0+0")
    made = [_new(tensor, 4 << number) for number, tensor in enumerate(tensors)]
    return Scope(
        "rounds",
        f"{len(tensors)} tensors of different sizes in the group, before and after populate",
        [*on_each(tensors, *on_tensor, *_PROBES), *_GROUP, *_BYTES],
        starts=[
            [_BUFFER, *made],
            [_BUFFER, *made, *_POOLED],
            [_BUFFER, *made, *_POOLED, "acquire"],
        ],
        states=1000 * effort,
    )


def _blobs() -> Scope:
    tensors = ("t0", "t1", "t2")
    sizes = ((4, 8, 16), (4, 4, 8))
    return Scope(
        "blobs",
        "3 members of different or equal sizes, their lifetimes in any order",
        [*on_each(tensors, "manage {}", "allocate {}", "map {}"), *_GROUP],
        starts=[list(map(_new, tensors, each, strict=False)) for each in sizes],
        within=_pooled_only,
        states=2000,
    )


def _pooled_only(record: object) -> bool:
    return getattr(record, "state", "") != "allocated"


def _views() -> Scope:
    made = [_BUFFER, _new("t0", 4), _new("t1", 4)]
    on_tensor = ("allocate {}", "free {}", "import {} u0+0", "manage {}")
    return Scope(
        "views",
        "a tensor that is empty, allocated, imported or pooled, and a view of it",
        [
            *on_each(_PAIR, *on_tensor, "read {} size=2", *_PROBES),
            _VIEW,
            "subtensor t0 t0 coords=0 dtype=uint8 shape=4",
            "write t1 0102",
            "destroy t0",
            *_GROUP,
        ],
        starts=[made, [*made, *_POOLED], [*made, *_POOLED, "acquire"]],
        states=1000,
    )


def _moves() -> Scope:
    made = [_BUFFER, _new("t0", 4)]
    moves = [f"move {target} from={source}" for target, source in permutations(_PAIR)]
    return Scope(
        "moves",
        "2 tensors moved into each other in every state, in a round and in the pool",
        [
            *on_each(_PAIR, "allocate {}", "manage {}", "info {} size", *_PROBES),
            *moves,
            *("new t1 from=t0", "move t0 from=t0", _new("t1", 8), _VIEW),
            *("import t0 u0+0", "destroy t0", *_GROUP, *_BYTES, "read t1 size=4"),
        ],
        starts=[made, [*made, *_POOLED], [*made, _new("t1", 8), "manage t0", "manage t1"]],
        states=1500,
    )


def _handovers() -> Scope:
    imports = ("import {} u0+0", "import {} u0+0 owning=true", "import {} u0+12")
    return Scope(
        "handovers",
        "an import, owning or not, and an alignment, as 2 tensors are moved or viewed",
        [
            *on_each(_PAIR, *imports, "allocate {}", "destroy {}", *_PROBES),
            *(f"move {target} from={source}" for target, source in permutations(_PAIR)),
            *("new t1 from=t0", _new("t1", 4), f"{_new('t1', 4)} alignment=128", "drop u0"),
            "subtensor t0 t1 coords=0 dtype=uint8 shape=4",
        ],
        starts=[[_BUFFER, _new("t0", 4)]],
        states=500,
    )
