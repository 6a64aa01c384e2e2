"""What a driver says about itself."""

from dataclasses import dataclass

from handlespec import InputError
from handlespec.catalog import family_named
from handlespec.core.errors import quoted, unknown
from handlespec.core.family import Family
from handlespec.core.values import DTYPE, NUMBER

PREFIX, VERSION = "handlecheck ", "1"


@dataclass(frozen=True)
class Offer:
    family: Family
    ops: frozenset[str]
    dtypes: frozenset[str]
    observes_heap: bool
    spec: str | None
    #: The words of `observes=`, and the additions to the protocol that `accepts=` lists.
    observes: frozenset[str] = frozenset()
    accepts: frozenset[str] = frozenset()
    #: The bytes of the largest tensor that may be asked for, if there is a limit.
    largest: int | None = None


def read_greeting(line: str) -> Offer:
    version, *words = line.removeprefix(PREFIX).split() or [""]
    if version != VERSION:
        raise InputError(f"the driver speaks protocol {quoted(version)}, and not {VERSION}")
    fields = {key: value for key, _, value in (word.partition("=") for word in words)}
    for key in ("family", "ops", "dtypes"):
        if key not in fields:
            raise InputError(f"the greeting lacks {key}=; see docs/protocol.md")

    def listed(key: str) -> list[str]:
        return [item for item in fields.get(key, "").split(",") if item]

    family = family_named(fields["family"])
    for op in listed("ops"):
        if op not in family.ops:
            raise unknown(f"{family.name} operation", op, family.ops)
    return Offer(
        family,
        frozenset(listed("ops")),
        frozenset(map(DTYPE.read, listed("dtypes"))),
        "heap" in listed("observes"),
        fields.get("spec") or None,
        frozenset(listed("observes")),
        frozenset(listed("accepts")),
        NUMBER.read(fields["largest"]) if "largest" in fields else None,
    )
