"""Where tensor handles rightly differ: traces that show each choice, and the result in words."""

from collections.abc import Iterable, Iterator
from itertools import product

from handlespec.core.values import ELEMENT_BYTES
from handlespec.families.handle.scopes import KINDS
from handlespec.laws.contract import Profile
from handlespec.laws.monitor import BUFFER_ALIGNMENT

SOURCE_BITS = {"undefined": 0, "malloc": 1, "dmabuf": 2, "dmabuf-protected": 4}
WRONG_SOURCE, WRONG_ADDRESS = "a wrong source", "a refused address"

_ALIGNMENTS = [1 << bit for bit in range(BUFFER_ALIGNMENT.bit_length())]
_HOLDINGS = {
    "nothing": (),
    "own": ("allocate h0", "map h0"),
    "pool": ("manage h0", "allocate h0"),
}
_GOOD = "import h0 u0+0 malloc"


def _made(kind: str, dtype: str = "float32") -> list[str]:
    return ["buffer u0 size=4096", f"new h0 dtype={dtype} shape=2x2 kind={kind}"]


def survey() -> Iterator[list[str]]:
    for kind in KINDS:
        yield [*_made(kind), "map h0"]
        for second in ("import h0 u0+1 malloc", "import h0 u0+64 dmabuf", "unimport h0"):
            yield [*_made(kind), second]
            yield [*_made(kind), "allocate h0", "map h0", _GOOD, second, "map h0"]
            yield [*_made(kind), _GOOD, second, "map h0"]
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
        topics = ((kind, ("import", kind, holding, "float32", BUFFER_ALIGNMENT)) for kind in KINDS)
        return _joined((kind, profile.get(topic)) for kind, topic in topics)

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
