"""How a family's calls are written in C++. What all families share is here."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from handlecheck.export.plan import Case
from handlespec import Address, InputError
from handlespec.core.outcomes import FALSE, TRUE

Args = Mapping[str, Any]


class Code(NamedTuple):
    """One call. With only an expression, its outcome is `ok`."""

    expression: str = ""
    #: Statements that prepare the call.
    before: Sequence[str] = ()
    #: Statements that follow it, if it returns.
    after: Sequence[str] = ()
    #: Given an outcome, the C++ value that the expression then equals; None if it never does.
    value: Callable[[str], str | None] | None = None
    #: The variable to keep the result in, if the call makes an object.
    makes: str = ""
    #: Where the bytes of the outcome are, once the expression has run.
    bytes_at: str = ""
    #: For an address: the alignment that was asked for.
    alignment: str = ""


def string(text: str) -> str:
    """A C++ literal. Octal escapes have a fixed length, and leave no room for a trigraph."""
    plain = text.encode(errors="replace")
    escaped = (chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in plain)
    return f'"{"".join(escaped)}"'


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def boolean(value: object) -> str:
    return TRUE if value else FALSE


def flag(outcome: str) -> str | None:
    return outcome if outcome in (TRUE, FALSE) else None


def number(outcome: str) -> str | None:
    return f"{outcome}u" if outcome.isdigit() else None


def pointer(address: Address | None) -> str:
    return f"At({address.base}, {address.offset})" if address else "nullptr"


def data(content: bytes) -> str:
    return f"Bytes{{{listed(f'0x{byte:02x}' for byte in content)}}}"


def store(destination: str, content: bytes) -> Code:
    return Code(f"Store({destination}, {data(content)})")


class Dialect:
    """For one test case. The method `op_NAME` writes the operation NAME.

    An operation with no method is refused: `fail` needs a driver's allocator, and the device's
    calls need an adapter.
    """

    #: The includes and helpers that the cases need.
    template: ClassVar[str]
    #: The declarations that each case opens with.
    opening: Sequence[str] = ()
    #: What a test that supplies the memory can tell with no sanitizer, as conditions: a block was
    #: freed twice; one is still held; the bytes at `{address}` are freed or outside their block.
    freed_twice: ClassVar[str] = ""
    leaked: ClassVar[str] = ""
    unusable: ClassVar[str] = ""

    def __init__(self, case: Case) -> None:
        self._serial = 0
        #: The caller's buffers that are descriptors.
        self._dma_bufs: set[str] = set()
        self._wide = any(check.call.args.get("alignment", 0) > 256 for check in case.checks)

    def code(self, operation: str, args: Args) -> Code:
        write: Callable[[Args], Code] | None = getattr(self, f"op_{operation}", None)
        if write is None:
            raise InputError(f"'{operation}' is no call that a C++ test can make; use --to pytest")
        return write(args)

    def fresh(self, stem: str) -> str:
        self._serial += 1
        return f"{stem}{self._serial}"

    def owner(self, name: str) -> str:
        """The smart pointer that keeps an object alive, if the test still has one."""
        return name

    def op_buffer(self, args: Args) -> Code:
        name, size = args["buffer"], max(args["size"], 1)
        if args["space"] == "dmabuf":
            self._dma_bufs.add(name)
            room, start = f"DmaBuf {name}File({size});", f"{name}File.bytes"
        elif self._wide:
            # A buffer is aligned to 256 and no more, which a wider alignment can tell.
            room = f"alignas(512) static uint8_t {name}Room[256 + {size}] = {{}};"
            start = f"{name}Room + 256"
        else:
            array = f"alignas(256) static uint8_t {name}[{size}] = {{}};"
            return Code(before=[f"[[maybe_unused]] {array}"])
        return Code(before=[room, f"[[maybe_unused]] void* {name} = {start};"])

    def op_drop(self, args: Args) -> Code:
        return Code(before=[f"// The caller is done with {args['buffer']}."])

    def op_poke(self, args: Args) -> Code:
        return store(pointer(args["address"]), args["data"])

    def op_peek(self, args: Args) -> Code:
        return Code(bytes_at=pointer(args["address"]))

    def op_inspect(self, args: Args) -> Code:
        return Code(pointer(args["address"]))
