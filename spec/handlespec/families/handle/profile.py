"""Where tensor handles rightly differ: traces that show each choice, and the result in words."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import product

from handlespec.core.outcomes import ERROR, NULL, OK, OUT_OF_MEMORY, TRUE, UNSUPPORTED
from handlespec.core.values import ELEMENT_BYTES
from handlespec.families.handle.scopes import KINDS
from handlespec.laws.contract import Experiment, Profile
from handlespec.laws.monitor import BUFFER_ALIGNMENT
from handlespec.laws.records import Traits
from handlespec.laws.storage import LARGE

SOURCE_BITS = {"undefined": 0, "malloc": 1, "dmabuf": 2, "dmabuf-protected": 4}
CAPABILITIES = (
    "subtensors", "map-unmap", "in-place", "padding-required", "fallback-import-disabled",
)  # fmt: skip
WRONG_SOURCE, WRONG_ADDRESS = "a wrong source", "a refused address"
MADE, ACCEPTED, REFUSED = "made", "accepted", "refused"

_ORDINARY, _NESTS, _A_COPY = "rank 1 to 4", "nests", "a copy"
_SHAPES = ("2x2", "0", "scalar", "1x1x1x1x2", "1x1x1x1x1x2")
_SECOND_MAP, _LONE_UNMAP = ("second map",), ("unmap without a map",)
SECOND_IMPORT, _IMPORT_MAPS_TO = ("second import",), ("imported host memory maps to",)
_VIEW_MAP = ("map of a view of a mapped tensor",)
_MAP_MEMORY = ("map takes memory",)
_DMABUF, _POOL_MEMORY = ("import of a dma-buf",), ("pooled memory is taken by",)
_ALIGNMENTS = [1 << bit for bit in range(BUFFER_ALIGNMENT.bit_length())]
_HOLDINGS = {
    "nothing": (),
    "own": ("allocate h0", "map h0"),
    "pool": ("manage h0", "allocate h0"),
}
_GOOD = "import h0 u0+0 malloc"
#: Every backend seen so far has one of these.
_COMMON_DTYPES = ("float32", "uint8", "int8")


def shape_class(shape: tuple[int, ...]) -> str:
    """A backend may refuse all the shapes of a class, but not just some of them."""
    if 0 in shape:
        return "empty"
    return _ORDINARY if 1 <= len(shape) <= 4 else f"rank {len(shape)}"


def _new(kind: str, dtype: str, shape: str = "2x2") -> str:
    return f"new h0 dtype={dtype} shape={shape} kind={kind}"


def _is_address(reply: str) -> bool:
    return reply[0] in "@m" or (reply[0] == "u" and reply[1].isdigit())


def _is_refusal(reply: str) -> bool:
    return reply in (NULL, ERROR) or reply.startswith("throws ")


def _experiment(topic: tuple[str, ...], setup: Sequence[str], *asked: str) -> Experiment:
    """Its answer is read from the replies to `asked`, provided that each step of `setup` worked."""

    def answer(replies: Sequence[str]) -> str | None:
        before, after = replies[: len(setup)], replies[len(setup) :]
        worked = all(reply in (OK, TRUE) or _is_address(reply) for reply in before)
        if not (worked and after) or after[0] in (UNSUPPORTED, "skipped"):
            return None
        return _READINGS.get(topic[0], _first)(replies[len(setup) - 1 :] if setup else ["", *after])

    return Experiment(topic, (*setup, *asked), answer)


# Each reading is given the last reply of the setup, then those that were asked for.


def _first(replies: Sequence[str]) -> str | None:
    return replies[1] if replies[1].isalnum() else None


def _was_made(replies: Sequence[str]) -> str:
    # A crash is no refusal. The search then makes the call again, and reports it.
    return REFUSED if _is_refusal(replies[1]) else MADE


def _was_accepted(replies: Sequence[str]) -> str:
    return REFUSED if _is_refusal(replies[1]) or replies[1] == "false" else ACCEPTED


def _second_map(replies: Sequence[str]) -> str:
    first, second, *unmaps = replies
    if not _is_address(second):
        return REFUSED
    if second != first:
        return "gives another address"
    return _NESTS if unmaps == [OK, OK, "clean"] else "gives the same address, uncounted"


def _pool_memory(replies: Sequence[str]) -> str:
    return "acquire" if replies[1] == OUT_OF_MEMORY else "another call"


_READINGS = {
    "new": _was_made,
    _SECOND_MAP[0]: _second_map,
    _VIEW_MAP[0]: _second_map,
    _LONE_UNMAP[0]: lambda replies: "ignored" if replies[1] == OK else REFUSED,
    SECOND_IMPORT[0]: _was_accepted,
    _DMABUF[0]: _was_accepted,
    _IMPORT_MAPS_TO[0]: lambda replies: _A_COPY if replies[1][0] in "@m" else "itself",
    _POOL_MEMORY[0]: _pool_memory,
    _MAP_MEMORY[0]: lambda replies: "yes" if replies[1] == OUT_OF_MEMORY else "no",
}


def _experiments() -> Iterator[Experiment]:
    for kind, dtype in product(KINDS, ELEMENT_BYTES):
        yield _experiment(("new", kind, dtype, _ORDINARY), (), _new(kind, dtype))
    for name in CAPABILITIES:
        yield _experiment(("capability", name), (), f"capability {name}")
    host, dmabuf = ([f"buffer u{n} size=4096{s}" for n in (0, 1)] for s in ("", " space=dmabuf"))
    for dtype, kind in product(_COMMON_DTYPES, reversed(KINDS)):
        new = _new(kind, dtype)
        yield _experiment(("flags", kind), [new], "import_flags h0")
        yield _experiment(_DMABUF, [dmabuf[0], new], "import h0 u0+0 dmabuf")
        yield _experiment(_IMPORT_MAPS_TO, [host[0], new, _GOOD], "map h0")
        backings = [[new, "allocate h0"], [new]]
        for buffers, source in ((host, "malloc"), (dmabuf, "dmabuf")):
            backings.append([*buffers, new, f"import h0 u0+0 {source}"])
            yield _experiment(SECOND_IMPORT, backings[-1], f"import h0 u1+0 {source}")
        for backed in backings:
            mapped = [*backed, "map h0"]
            yield _experiment(_SECOND_MAP, mapped, "map h0", "unmap h0", "unmap h0", "end")
            yield _experiment(_LONE_UNMAP, [*mapped, "unmap h0"], "unmap h0")
    for dtype in _COMMON_DTYPES:
        for view in ("subtensor h1 of=h0 origin=0,0", f"decorate h1 of=h0 dtype={dtype}"):
            mapped = [_new("managed", dtype), f"{view} shape=2x2", "allocate h0", "map h0"]
            yield _experiment(_VIEW_MAP, mapped, "map h1", "unmap h1", "unmap h0", "end")
        planned = [f"fail size={LARGE}", large_tensor(dtype), "manage h0", "allocate h0"]
        yield _experiment(_POOL_MEMORY, planned, "acquire")
        for backed in ([large_tensor(dtype), "allocate h0"], [large_tensor(dtype)]):
            yield _experiment(_MAP_MEMORY, [*backed, f"fail size={LARGE}"], "map h0")


def large_tensor(dtype: str) -> str:
    return _new("managed", dtype, f"1024x{LARGE // 1024 // ELEMENT_BYTES[dtype]}")


EXPERIMENTS = tuple(_experiments())


def backend(ops: Collection[str], profile: Profile) -> Traits:
    flags = [int(profile[topic]) for kind in KINDS if (topic := ("flags", kind)) in profile]
    flagged = {source for source, bit in SOURCE_BITS.items() if any(bit & each for each in flags)}
    takes_dmabuf = "dmabuf" in flagged or profile.get(_DMABUF) == ACCEPTED
    takes_host_memory = "malloc" in flagged if flags else _IMPORT_MAPS_TO in profile
    types = product(KINDS, ELEMENT_BYTES)
    return Traits(
        pairs_maps="unmap" in ops,
        nests_maps=profile.get(_SECOND_MAP) == _NESTS,
        nests_views=profile.get(_VIEW_MAP) == _NESTS,
        can_map=profile.get(("capability", "map-unmap")) != "false",
        stages_imports=profile.get(_IMPORT_MAPS_TO) == _A_COPY,
        takes_dmabuf=takes_dmabuf,
        takes_only_dmabuf=takes_dmabuf and not takes_host_memory,
        binds_once=profile.get(SECOND_IMPORT) == REFUSED,
        acquire_allocates=profile.get(_POOL_MEMORY) == "acquire",
        map_allocates=profile.get(_MAP_MEMORY) == "yes",
        makes=tuple(each for each in types if profile.get(("new", *each, _ORDINARY)) == MADE),
    )


def _made(kind: str, dtype: str = "float32") -> list[str]:
    return ["buffer u0 size=4096", _new(kind, dtype)]


def survey() -> Iterator[list[str]]:
    yield ["factory_flags import", "factory_flags export"]
    for kind in KINDS:
        yield [*_made(kind), "map h0"]
        for second in ("import h0 u0+1 malloc", "import h0 u0+64 dmabuf", "unimport h0"):
            yield [*_made(kind), second]
            yield [*_made(kind), "allocate h0", "map h0", _GOOD, second, "map h0"]
            yield [*_made(kind), _GOOD, second, "map h0"]
    for kind, dtype in product(KINDS, ELEMENT_BYTES):
        yield [_new(kind, dtype, shape).replace("h0", f"h{n}") for n, shape in enumerate(_SHAPES)]
    for kind, setup, dtype, alignment in product(
        KINDS, _HOLDINGS.values(), ELEMENT_BYTES, _ALIGNMENTS
    ):
        yield [*_made(kind, dtype), *setup, f"import h0 u0+{alignment} malloc"]


def _joined(cases: Iterable[tuple[str, str | None]]) -> str:
    """Each answer once, with its cases unless they all agree."""
    by_answer: dict[str, list[str]] = {}
    for case, answer in cases:
        if answer:
            by_answer.setdefault(answer, []).append(case)
    if len(by_answer) < 2:
        return next(iter(by_answer), "not seen")
    return ", ".join(f"{answer} ({', '.join(named)})" for answer, named in by_answer.items())


def _sources(flags: str | None) -> str | None:
    if flags is None:
        return None
    return "+".join(source for source, bit in SOURCE_BITS.items() if int(flags) & bit) or "none"


def describe(profile: Profile) -> Iterator[str]:
    def by_kind(*topic: str) -> str:
        return _joined((kind, profile.get((*topic, kind))) for kind in KINDS)

    def least_alignment(dtype: str) -> str | None:
        cases = product(_ALIGNMENTS, KINDS)
        good = (
            a for a, k in cases if profile.get(("import", k, "nothing", dtype, a)) == "accepted"
        )
        return next(map(str, good), None)

    def imports_over(holding: str) -> str:
        def answer(kind: str) -> str | None:
            cases = product(("dmabuf", BUFFER_ALIGNMENT), _COMMON_DTYPES)
            answers = {profile.get(("import", kind, holding, dtype, at)) for at, dtype in cases}
            return next((each for each in (ACCEPTED, REFUSED) if each in answers), None)

        return _joined((kind, answer(kind)) for kind in KINDS)

    refused = [
        dtype if len(kinds) > 1 else f"{dtype} ({kinds[0]})"
        for dtype in ELEMENT_BYTES
        if (kinds := [k for k in KINDS if profile.get(("new", k, dtype, _ORDINARY)) == REFUSED])
    ]
    if refused:
        yield f"refuses to make: {', '.join(refused)}"
    yield "sources: " + _joined((kind, _sources(profile.get(("flags", kind)))) for kind in KINDS)
    yield "alignment: " + _joined((dtype, least_alignment(dtype)) for dtype in ELEMENT_BYTES)
    for cause in (WRONG_SOURCE, WRONG_ADDRESS):
        yield f"answer to {cause}: {by_kind('refusal', cause)}"
    yield f"import into an empty handle: {imports_over('nothing')}"
    yield f"import over own storage: {imports_over('own')}"
    yield f"import after manage and allocate (export-ready): {imports_over('pool')}"
    for cause in (WRONG_SOURCE, WRONG_ADDRESS, "unimport"):
        yield f"earlier import after {cause}: {by_kind('earlier import', cause)}"
    yield f"map with no storage: {by_kind('no storage')}"
    for topic in (
        SECOND_IMPORT,
        _IMPORT_MAPS_TO,
        _DMABUF,
        _SECOND_MAP,
        _VIEW_MAP,
        _LONE_UNMAP,
        _POOL_MEMORY,
    ):
        if topic in profile:
            yield f"{topic[0]}: {profile[topic]}"
    if capable := [name for name in CAPABILITIES if profile.get(("capability", name)) == TRUE]:
        yield f"capabilities: {', '.join(capable)}"
