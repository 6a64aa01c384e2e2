"""What a driver says about itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from handlecheck.specs import load_spec
from handlespec import InputError
from handlespec.catalog import FAMILY_NAMES, family_named
from handlespec.core.caller import COMMON_OPS
from handlespec.core.calls import Call
from handlespec.core.errors import located, quoted, unknown
from handlespec.core.family import Family
from handlespec.core.values import BASIC_DTYPES, DTYPE, NUMBER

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

    def takes(self, call: Call) -> bool:
        """Whether the target offers all that a call uses.

        An address such as `h0+4` counts as taken: without `references`, the sender resolves it.
        """
        dtype = call.args.get("dtype")
        return (
            (call.op.name in self.ops or call.op in COMMON_OPS)
            and (dtype is None or dtype in self.dtypes)
            and call.needs <= self.accepts
            and self._has_room_for(call)
        )

    def answers_for(self, call: Call) -> bool:
        """Whether it takes a call of its specification, or else fails for lacking it."""
        dtype = call.args.get("dtype")
        return self.takes(call) or (
            (not call.op.optional or call.op.name in self.ops)
            and (dtype is None or dtype in BASIC_DTYPES)
            and not call.needs
            and self._has_room_for(call)
        )

    def _has_room_for(self, call: Call) -> bool:
        return self.largest is None or call.described_bytes <= self.largest


def read_greeting(line: str, family: Family | None = None) -> Offer:
    """`family` is that of a specification that the user has named, if any."""
    version, *words = line.removeprefix(PREFIX).split() or [""]
    if version != VERSION:
        raise InputError(f"the driver speaks protocol {quoted(version)}, and not {VERSION}")
    fields = {key: value for key, _, value in (word.partition("=") for word in words)}
    for key in ("family", "ops", "dtypes"):
        if key not in fields:
            raise InputError(f"the greeting lacks {key}=; see docs/protocol.md")

    def listed(key: str) -> list[str]:
        return [item for item in fields.get(key, "").split(",") if item]

    spec = unquote(fields.get("spec", "")) or None
    return Offer(
        _family_with(fields["family"], listed("ops"), family, spec),
        frozenset(listed("ops")),
        frozenset(map(DTYPE.read, listed("dtypes"))),
        "heap" in listed("observes"),
        spec,
        frozenset(listed("observes")),
        frozenset(listed("accepts")),
        NUMBER.read(fields["largest"]) if "largest" in fields else None,
    )


def _family_with(name: str, ops: list[str], given: Family | None, spec: str | None) -> Family:
    mistake = unknown("family", name, [*FAMILY_NAMES, *([given.name] if given else [])])
    for family in _candidates(name, given, spec):
        if family.name == name:
            lacking = [op for op in ops if op not in family.ops]
            if not lacking:
                return family
            mistake = unknown(f"{name} operation", lacking[0], family.ops)
    remedy = "have the driver declare spec=FILE.py:NAME, or give --against FILE.py:NAME"
    raise InputError(f"{mistake}. If it is your own, {remedy}")


def _candidates(name: str, given: Family | None, spec: str | None) -> Iterator[Family]:
    """The declared specification comes last, so that it is loaded only if it is needed."""
    if given:
        yield given
    if name in FAMILY_NAMES:
        yield family_named(name)
    if spec:
        with located("the specification that it declares"):
            declared = load_spec(spec)
        yield declared.family
