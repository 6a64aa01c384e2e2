"""Operations, and calls of them."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum
from functools import cached_property, lru_cache
from typing import Any

from handlespec.core import limits
from handlespec.core.errors import InputError, located, quoted, unknown
from handlespec.core.results import MADE, NOTHING, Result, result_of
from handlespec.core.values import (
    Address,
    Space,
    Type,
    needs_nothing,
    renamed,
    strings_in,
    tensor_bytes,
)

REQUIRED: Any = sentinel("REQUIRED")
#: The names of operations, keys and families. A trace is read without regard to case.
WORD = re.compile(r"[a-z][a-z0-9_]*")


@dataclass(frozen=True)
class Param:
    name: str
    type: Type
    _: KW_ONLY
    default: Any = REQUIRED
    #: Written `name=value`, as opposed to by position.
    keyed: bool = False
    #: The call brings this object into being.
    makes: bool = False

    def __post_init__(self) -> None:
        with located(f"parameter {self.name}"):
            if not WORD.fullmatch(self.name):
                raise InputError("its name must be a word in lower case")
            if not isinstance(self.type, Type):
                raise InputError(f"it needs a type such as NUMBER or name('h'), not {self.type!r}")
            if self.makes and self.type.kind != "name":
                raise InputError("only an object can be made; give it a type such as name('h')")
            if not (self.type.boundaries or self.type.holds_names):
                raise InputError("its type has no boundaries=, so no search could choose a value")


def key(name: str, type: Type, default: Any = REQUIRED) -> Param:
    return Param(name, type, default=default, keyed=True)


class Effect(Enum):
    #: Answers a question, or shows an address.
    QUERY = "query"
    #: Gives the bytes of a tensor.
    READ = "read"
    #: Stores bytes in a tensor, and changes nothing else.
    WRITE = "write"
    #: Anything else.
    CHANGE = "change"


QUERY, READ, WRITE, CHANGE = Effect


@dataclass(frozen=True, eq=False)
class Op:
    """An operation. Parsing, drivers, searches and tables all follow from this declaration.

    One named `destroy` ends its object, and is what `end` calls on each that is left.
    """

    name: str
    params: Sequence[Param] = ()
    _: KW_ONLY
    #: The type of the value that it returns, or one of the results in `results.py`.
    gives: Type | Result = NOTHING
    effect: Effect = CHANGE
    #: For `show` and the manual.
    means: str = ""
    #: The object whose row owns the call, if that is not the first argument. A parameter of the
    #: same name numbers it: `acquire manager=2` is a call on `manager2`.
    on: str = ""
    #: A target may leave it out and still conform.
    optional: bool = False
    #: The word that a driver's `accepts=` must list if it is to be sent this operation, if any.
    needs: str | None = None
    #: Says what is wrong with a combination of arguments, if anything.
    objects_to: Callable[[Mapping[str, Any]], str | None] | None = None
    #: Arguments that a trace can hold, but that are undefined whatever the tables say.
    undefined_if: Callable[[Mapping[str, Any]], bool] | None = None

    def __post_init__(self) -> None:
        with located(f"operation {self.name}"):
            self._check()
        object.__setattr__(self, "params", tuple(self.params))

    def _check(self) -> None:
        if not WORD.fullmatch(self.name):
            raise InputError("its name must be a word in lower case")
        if not isinstance(self.params, list | tuple):
            raise InputError("give its parameters as a list")
        if not isinstance(self.gives, Type | Result):
            raise InputError(f"gives= takes a type such as NUMBER, not {self.gives!r}")
        if not isinstance(self.effect, Effect):
            raise InputError(f"effect= is QUERY, READ, WRITE or CHANGE, not {self.effect!r}")
        for at, param in enumerate(self.params):
            if not isinstance(param, Param):
                raise InputError(f"parameter {at + 1} is not a Param; write Param(name, type)")
            if any(param.name == earlier.name for earlier in self.params[:at]):
                raise InputError(f"two parameters are named {param.name}")
        if sum(param.makes for param in self.params) > 1:
            raise InputError("it can make only one object")
        objects = (p for p in self.params if p.type.kind == "name" and p.default is REQUIRED)
        if not self.on and not any(objects):
            raise InputError("it names no object; say with on= which table has its rows")

    @cached_property
    def result(self) -> Result:
        if isinstance(self.gives, Type):
            return result_of(self.gives)
        makes = any(param.makes for param in self.params)
        return MADE if makes and self.gives == NOTHING else self.gives

    @cached_property
    def returns(self) -> Callable[[str], str] | None:
        return self.result.read

    @cached_property
    def access(self) -> bool:
        """Only shows or moves data, so a difference here follows from where the data is."""
        shows = self.effect is QUERY and self.result.kind == "address"
        return shows or self.effect in (READ, WRITE)

    @cached_property
    def params_with_needs(self) -> tuple[Param, ...]:
        return tuple(param for param in self.params if param.type.needs is not needs_nothing)

    def objection(self, args: Mapping[str, Any]) -> str | None:
        """What is wrong with these arguments together, if anything."""
        return _too_large(args) or (self.objects_to(args) if self.objects_to else None)

    @property
    def reads(self) -> bool:
        """Shows where the data is, or what it is."""
        return self.access and bool(self.returns)

    @property
    def usage(self) -> str:
        words = [self.name]
        for param in self.params:
            word = f"{param.name}=..." if param.keyed else param.name.upper()
            words.append(word if param.default is REQUIRED else f"[{word}]")
        return " ".join(words)

    def read(self, words: list[str]) -> Call:
        by_position = (param for param in self.params if not param.keyed)
        args: dict[str, Any] = {}
        for word in words:
            name, keyed, value = word.partition("=")
            param = self._keyed(name) if keyed else next(by_position, None)
            if param is None:
                raise InputError(f"{quoted(word)} is one argument too many; write: {self.usage}")
            if param.name in args:
                raise InputError(f"{param.name}= is given twice; remove one")
            args[param.name] = param.type.read(value if keyed else word)
        for param in self.params:
            if args.setdefault(param.name, param.default) is REQUIRED:
                raise InputError(f"{param.name} is missing; write: {self.usage}")
        if objection := self.objection(args):
            raise InputError(objection)
        return Call(self, args)

    def _keyed(self, name: str) -> Param:
        for param in self.params:
            if param.keyed and param.name == name:
                return param
        raise unknown(f"{self.name} key", name, (p.name for p in self.params if p.keyed))


def _described_bytes(args: Mapping[str, Any]) -> int:
    if args.get("shape") is None:
        return 0
    return tensor_bytes(args.get("dtype") or "uint8", args["shape"])


def _too_large(args: Mapping[str, Any]) -> str | None:
    if (size := _described_bytes(args)) > limits.TENSOR_BYTES:
        return f"a tensor of {size} bytes is over the limit of {limits.TENSOR_BYTES}"
    return None


class Call:
    """An immutable call. Two are equal if they are written alike."""

    __slots__ = ("address", "args", "made", "names", "op", "shown_block", "subject", "text")

    def __init__(self, op: Op, args: Mapping[str, Any]) -> None:
        self.op, self.args = op, args
        words = [op.name]
        names: list[str] = []
        #: The object that this call makes.
        self.made = ""
        self.address: Address | None = None
        #: An argument in memory that the implementation showed earlier, such as `m0+4` or `h0+4`.
        self.shown_block: Address | None = None
        for param in op.params:
            value = args[param.name]
            if value == param.default:
                continue
            word = param.type.write(value)
            words.append(f"{param.name}={word}" if param.keyed else word)
            if type(value) is Address:
                self.address = value
            if type(value) is Address and value.space is not Space.BUFFER:
                self.shown_block = value
            elif param.type.holds_names:
                names += (value,) if type(value) is str else strings_in(value)
            if param.makes:
                self.made = value
        self.text = " ".join(words)
        self.names = tuple(names)
        self.subject = f"{op.on}{args.get(op.on) or ''}" if op.on else names[0]

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Call({self.text!r})"

    def __hash__(self) -> int:
        return hash(self.text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Call) and self.text == other.text

    @property
    def needs(self) -> set[str]:
        """The words that a driver's `accepts=` must list if it is to be sent this call."""
        words = {self.op.needs} if self.op.needs else set()
        for param in self.op.params_with_needs:
            value = self.args[param.name]
            if value != param.default and (word := param.type.needs(value)):
                words.add(word)
        return words

    @property
    def described_bytes(self) -> int:
        """The size of the tensor that `dtype=` and `shape=` describe, or 0."""
        return _described_bytes(self.args)

    @property
    def mentions(self) -> tuple[str, ...]:
        """`names`, and the object that an address such as `h0+4` refers to."""
        if self.shown_block and self.shown_block.space is Space.REFERENCE:
            return (*self.names, self.shown_block.base)
        return self.names

    def with_args(self, **changed: Any) -> Call:
        return Call(self.op, {**self.args, **changed})

    def with_address(self, address: Address) -> Call:
        """This call with `address` in place of its `shown_block`."""
        return self.with_args(**{k: address for k, v in self.args.items() if v is self.shown_block})

    def renamed(self, names: Mapping[str, str]) -> Call:
        changes = [(old, new) for old in self.mentions if (new := names.get(old, old)) != old]
        return _renamed(self.op, self, tuple(changes)) if changes else self

    def classed_args(self) -> Iterator[tuple[str, Any]]:
        """The arguments whose type falls into classes: data types, kinds, flags, addresses."""
        for param in self.op.params:
            value = self.args[param.name]
            if (value is not None or param.default is not None) and param.type.classes(value):
                yield param.name, value

    def variants(self, values: Callable[[Param, Any], Any]) -> Iterator[Call]:
        """Each well-formed call that has one argument replaced by one of its `values`."""
        for param in self.op.params:
            if param.default is None and self.args[param.name] is None:
                continue  # Left out, so there is no value of its type to vary.
            for value in values(param, self.args[param.name]):
                call = self.with_args(**{param.name: value})
                if call != self and not self.op.objection(call.args):
                    yield call


@lru_cache(maxsize=1 << 11)
def _renamed(op: Op, call: Call, changes: tuple[tuple[str, str], ...]) -> Call:
    """`op` is given too, since two families may write a call alike."""
    params = (param.name for param in op.params if param.type.holds_names)
    return call.with_args(**{param: renamed(call.args[param], dict(changes)) for param in params})
