"""Calls are proposed as Ref would take them. These are the same calls for a backend unlike Ref."""

from collections.abc import Collection, Iterator, Sequence
from itertools import cycle, islice

from handlespec.core.calls import Call
from handlespec.core.values import ELEMENT_BYTES, Address, Space
from handlespec.core.world import Readable
from handlespec.families.handle.operations import FAMILY
from handlespec.laws.monitor import BACKEND
from handlespec.laws.records import Tensor, Traits
from handlespec.laws.storage import LARGE

#: Added to a buffer's number to name the dma-buf that stands in for it.
_STAND_IN = 500_000
_PAGE = 4096
#: A view with more rows than this is moved through its mapping in part.
_MOST_ROWS = 16
_PROBED_BYTES = 16


def adapted(world: Readable, call: Call, ops: Collection[str]) -> list[Call]:
    backend, op = world.get(BACKEND), call.op.name
    if op == "new":
        return [_of_a_type_made(call, backend)]
    if op in ("copy_in", "copy_out", "device_write", "device_read") and world.get(call.subject):
        return _moving_bytes(world, _fitted(world, call, backend), ops)
    if op in ("poke", "peek") and call.address and call.address.space is Space.REFERENCE:
        return [call.with_args(address=_in_mapping(world, *call.address))]
    if backend.takes_only_dmabuf:
        return _on_dmabuf(world, call)
    return [call]


def _of_a_type_made(call: Call, backend: Traits) -> Call:
    kind, dtype, shape = (call.args[name] for name in ("kind", "dtype", "shape"))
    if not backend.makes or (kind, dtype) in backend.makes:
        return call

    def distance(made: tuple[str, str]) -> tuple[bool, bool, int]:
        return made[0] != kind, made[1] != dtype, abs(ELEMENT_BYTES[made[1]] - ELEMENT_BYTES[dtype])

    other_kind, other_dtype = min(backend.makes, key=distance)
    if shape:
        # The same number of bytes, where it can be, so that the calls that follow still fit.
        row = shape[-1] * ELEMENT_BYTES[dtype]
        shape = (*shape[:-1], -(-row // ELEMENT_BYTES[other_dtype]))
    return call.with_args(kind=other_kind, dtype=other_dtype, shape=shape)


def _fitted(world: Readable, call: Call, backend: Traits) -> Call:
    """A view of a tensor whose type was replaced has another size than the one proposed."""
    data, tensor = call.args.get("data"), world.get(call.subject)
    if data and backend.makes and len(data) != tensor.size and 0 < tensor.size <= 8 * len(data):
        return call.with_args(data=bytes(islice(cycle(data), tensor.size)))
    return call


def _moving_bytes(world: Readable, call: Call, ops: Collection[str]) -> list[Call]:
    name, data = call.subject, call.args.get("data")
    if call.op.name in ops or call.op.name.startswith("device_"):
        return [call]
    tensor, done, touches = world.get(name), 0, []
    if not tensor.size or (data and len(data) != tensor.size):
        return []
    for offset, size in islice(tensor.rows(), _MOST_ROWS):
        at = _in_mapping(world, name, offset)
        touches.append(
            f"poke {at} {data[done : done + size].hex()}" if data else f"peek {at} size={size}"
        )
        done += size
    return [FAMILY.call(text) for text in (f"map {name}", *touches, f"unmap {name}")]


def _in_mapping(world: Readable, name: str, offset: int) -> Address:
    """A place in what a handle maps to. A reference such as `h0+4` never names a buffer."""
    tensor, distance = world.get(name), offset
    while isinstance(tensor, Tensor) and tensor.parent and not (tensor.imported or tensor.orphan):
        tensor, distance = world.get(tensor.parent), distance + tensor.offset
    imported = isinstance(tensor, Tensor) and not tensor.doubt and tensor.imported
    buffer = imported and world.get(imported.base)
    if imported and buffer and not (buffer.dmabuf or world.get(BACKEND).stages_imports):
        return Address(imported.base, imported.offset + distance)
    return Address(name, offset)


def _on_dmabuf(world: Readable, call: Call) -> list[Call]:
    """An import that Ref would take is followed by that of a dma-buf, which then stands in."""
    op, address = call.op.name, call.address
    name = call.subject if op == "drop" else address and address.base
    buffer = name and name[0] == "u" and world.get(name)
    if not (name and buffer) or buffer.dmabuf:
        return [call]
    stand_in = f"u{int(name[1:]) + _STAND_IN}"
    if address and op in ("import", "can_import"):
        if call.args["source"] != "malloc" or address.offset % 8:
            return [call]
        making = FAMILY.call(
            f"buffer {stand_in} size={-(-buffer.size // _PAGE) * _PAGE} space=dmabuf"
        )
        importing = call.with_args(address=Address(stand_in), source="dmabuf")
        return [call, importing] if world.get(stand_in) else [call, making, importing]
    if not world.get(stand_in):
        return [call]
    renamed = call.renamed({name: stand_in})
    return [call, renamed] if op == "drop" else [renamed]


def probes(world: Readable, names: Sequence[str]) -> list[Call]:
    """Maps every handle. Where the address may change, the bytes show that it is intact."""
    # To map a large tensor may be to copy it.
    tensors = ((name, world.get(name)) for name in names if name[0] == "h")
    handles = [name for name, tensor in tensors if not tensor.maps and tensor.size < LARGE]
    if not world.get(BACKEND).pairs_maps:
        return [FAMILY.call(f"map {name}") for name in handles]
    # Only the addresses of mappings that are held together are known to be apart.
    apart = [] if world.get(BACKEND).nests_views else [n for n in handles if world.get(n).parent]
    groups = [[name for name in handles if name not in apart], *([name] for name in apart)]
    return [FAMILY.call(text) for group in groups for text in _looking_at(world, group)]


def _looking_at(world: Readable, names: list[str]) -> Iterator[str]:
    yield from (f"map {name}" for name in names)
    for name in names:
        tensor = world.get(name)
        size = min(next(tensor.rows(), (0, 0))[1], _PROBED_BYTES)
        if not size or _in_mapping(world, name, 0).space is Space.BUFFER:
            continue
        if tensor.contents or tensor.parent or tensor.imported:
            yield f"peek {name}+0 size={size}"
        else:
            first = 0x31 + 7 * int(name[1:]) % 0x60
            yield f"poke {name}+0 {bytes(range(first, first + size)).hex()}"
    yield from (f"unmap {name}" for name in names)
