"""The handle family as calls on Arm NN's ITensorHandle."""

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

from handlecheck.export.cpp.dialect import (
    Args,
    Code,
    Dialect,
    boolean,
    data,
    flag,
    listed,
    number,
    pointer,
)
from handlecheck.export.plan import Case
from handlespec import InputError
from handlespec.core.outcomes import NULL
from handlespec.core.values import ELEMENT_BYTES

_DTYPES = {
    "uint8": "QAsymmU8",
    "float16": "Float16",
    "int32": "Signed32",
    "float32": "Float32",
    "int64": "Signed64",
    "int8": "QAsymmS8",
    "qsymm8": "QSymmS8",
    "int16": "QSymmS16",
    "bfloat16": "BFloat16",
    "bool": "Boolean",
}
_SOURCES = {
    "malloc": "Malloc",
    "dmabuf": "DmaBuf",
    "dmabuf-protected": "DmaBufProtected",
    "undefined": "Undefined",
}
_CAPABILITIES = {
    "subtensors": "{}->SupportsSubTensors()",
    "map-unmap": "{}->SupportsMapUnmap()",
    "in-place": "{}->SupportsInPlaceComputation()",
    "padding-required": "HasCapability(*{}, CapabilityClass::PaddingRequired)",
    "fallback-import-disabled": "HasCapability(*{}, CapabilityClass::FallbackImportDisabled)",
}
_SCALAR = "TensorShape(Dimensionality::Scalar)"


def _extents(shape: Sequence[int]) -> str:
    return f"{{{listed(shape)}}}" if shape else _SCALAR


def _backend(manager: int) -> str:
    """Each memory manager comes with a backend object of its own, as in a loaded network."""
    return f"backend{manager or ''}"


def tensor_info(args: Args) -> str:
    return f"TensorInfo({_extents(args['shape'])}, DataType::{_DTYPES[args['dtype']]}, 1.0f)"


def memory_source(args: Args) -> str:
    return f"MemorySource::{_SOURCES[args['source']]}"


def _method(call: str, value: Callable[[str], str | None] | None = None) -> staticmethod[..., Code]:
    return staticmethod(lambda args: Code(f"{args['handle']}->{call}", value=value))


def _tensor_shape(outcome: str) -> str | None:
    if outcome == "scalar":
        return _SCALAR
    extents = outcome.replace("x", ",").split(",")
    return f"ShapeOf({{{listed(extents)}}})" if all(map(str.isdigit, extents)) else None


def _parent(outcome: str) -> str | None:
    return "nullptr" if outcome == NULL else f"{outcome}.get()" if outcome[1:].isdigit() else None


class ArmnnDialect(Dialect):
    """What a working memory's handles have too."""

    def _offered(self, args: Args) -> str:
        """The arguments of an import. That of a dma-buf points at its descriptor."""
        address = args["address"]
        if address and address.base in self._dma_bufs and args["source"].startswith("dmabuf"):
            return f"&{address.base}File.descriptor, {memory_source(args)}"
        return f"{pointer(address)}, {memory_source(args)}"

    def op_import(self, args: Args) -> Code:
        return Code(f"{args['handle']}->Import({self._offered(args)})", value=flag)

    def op_map(self, args: Args) -> Code:
        return Code(f"{args['handle']}->Map()")


class _Tensor(NamedTuple):
    element_bytes: int
    shape: tuple[int, ...]
    #: The C++ pointer to the factory that made it, or its parent.
    factory: str


class Handle(ArmnnDialect):
    template = "handle.cpp"

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self._tensors: dict[str, _Tensor] = {}
        managers = {0, *(check.call.args.get("manager", 0) for check in case.checks)}
        self.opening = [f"Backend {_backend(manager)};" for manager in sorted(managers)]

    def _size(self, args: Args) -> int:
        tensor = self._tensors[args["handle"]]
        return tensor.element_bytes * prod(tensor.shape)

    def op_new(self, args: Args) -> Code:
        name, managed = args["handle"], args["kind"] == "managed"
        factory = f"{_backend(args['manager'])}.{'factory' if managed else 'importFactory'}"
        self._tensors[name] = _Tensor(ELEMENT_BYTES[args["dtype"]], args["shape"], factory)
        made = f"{factory}->CreateTensorHandle({tensor_info(args)}, {boolean(managed)})"
        return Code(made, makes=name)

    def op_decorate(self, args: Args) -> Code:
        name, factory = args["handle"], self._tensors[args["of"]].factory
        self._tensors[name] = _Tensor(ELEMENT_BYTES[args["dtype"]], args["shape"], factory)
        return Code(f"{args['of']}->DecorateTensorHandle({tensor_info(args)})", makes=name)

    def op_subtensor(self, args: Args) -> Code:
        name, parent, origin = args["handle"], self._tensors[args["of"]], self.fresh("origin")
        self._tensors[name] = parent._replace(shape=args["shape"])
        declared = f"const std::vector<unsigned int> {origin} = {{{listed(args['origin'])}}};"
        where = f"*{args['of']}, {_extents(args['shape'])}, {origin}.data()"
        return Code(f"{parent.factory}->CreateSubTensorHandle({where})", [declared], makes=name)

    def op_acquire(self, args: Args) -> Code:
        return Code(f"{_backend(args['manager'])}.Acquire()")

    def op_release(self, args: Args) -> Code:
        return Code(f"{_backend(args['manager'])}.Release()")

    def op_factory_flags(self, args: Args) -> Code:
        return Code(f"backend.importFactory->Get{args['side'].title()}Flags()", value=number)

    def op_capability(self, args: Args) -> Code:
        return Code(_CAPABILITIES[args["name"]].format("backend.factory"), value=flag)

    def op_kept(self, args: Args) -> Code:
        return Code(f"({args['handle']}.use_count() > 1)", value=flag)

    def op_map(self, args: Args) -> Code:
        alignment = self._tensors[args["handle"]].element_bytes
        return super().op_map(args)._replace(alignment=str(alignment))

    def op_can_import(self, args: Args) -> Code:
        return Code(f"{args['handle']}->CanBeImported({self._offered(args)})", value=flag)

    def op_strides(self, args: Args) -> Code:
        if not self._tensors[args["handle"]].shape:
            raise InputError("Arm NN has no form for the strides of a scalar")
        return Code(f"{args['handle']}->GetStrides()", value=_tensor_shape)

    def op_copy_in(self, args: Args) -> Code:
        if len(args["data"]) != self._size(args):
            raise InputError(f"copy_in needs exactly the tensor's {self._size(args)} bytes")
        return Code(f"{args['handle']}->CopyInFrom({data(args['data'])}.data())")

    def op_copy_out(self, args: Args) -> Code:
        out = self.fresh("out")
        copy = f"{args['handle']}->CopyOutTo({out}.data())"
        return Code(copy, [f"Bytes {out}({self._size(args)});"], bytes_at=f"{out}.data()")

    op_manage = _method("Manage()")
    op_allocate = _method("Allocate()")
    op_unmap = _method("Unmap()")
    op_unimport = _method("Unimport()")
    op_import_flags = _method("GetImportFlags()", number)
    op_parent = _method("GetParent()", _parent)
    op_shape = _method("GetShape()", _tensor_shape)
