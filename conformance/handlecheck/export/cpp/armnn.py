"""The handle family as calls on Arm NN's ITensorHandle."""

from collections.abc import Callable
from math import prod

from handlecheck.export.cpp.dialect import Args, Code, Dialect, data, flag, listed, number, pointer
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
}
_SOURCES = {
    "malloc": "Malloc",
    "dmabuf": "DmaBuf",
    "dmabuf-protected": "DmaBufProtected",
    "undefined": "Undefined",
}


def tensor_info(args: Args) -> str:
    return f"TensorInfo({{{listed(args['shape'])}}}, DataType::{_DTYPES[args['dtype']]}, 1.0f)"


def memory_source(args: Args) -> str:
    return f"MemorySource::{_SOURCES[args['source']]}"


def _method(
    call: str, value: Callable[[str], str | None] | None = None
) -> "staticmethod[..., Code]":
    return staticmethod(lambda args: Code(f"{args['handle']}->{call}", value=value))


def _tensor_shape(outcome: str) -> str | None:
    extents = outcome.replace("x", ",").split(",")
    return f"ShapeOf({{{listed(extents)}}})" if all(map(str.isdigit, extents)) else None


def _parent(outcome: str) -> str | None:
    return "nullptr" if outcome == NULL else f"{outcome}.get()" if outcome[1:].isdigit() else None


class ArmnnDialect(Dialect):
    """What a working memory's handles have too."""

    def op_import(self, args: Args) -> Code:
        memory = f"{pointer(args['address'])}, {memory_source(args)}"
        return Code(f"{args['handle']}->Import({memory})", value=flag)

    def op_map(self, args: Args) -> Code:
        return Code(f"{args['handle']}->Map()")


class Handle(ArmnnDialect):
    template = "handle.cpp"
    opening = ("Backend backend;",)

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self._tensors: dict[str, tuple[int, tuple[int, ...]]] = {}

    def _make(self, args: Args, element: int, expression: str, *before: str) -> Code:
        self._tensors[args["handle"]] = element, args["shape"]
        return Code(expression, before, makes=args["handle"])

    def _size(self, args: Args) -> int:
        element, shape = self._tensors[args["handle"]]
        return element * prod(shape)

    def op_new(self, args: Args) -> Code:
        managed = "true" if args["kind"] == "managed" else "false"
        made = f"backend.factory->CreateTensorHandle({tensor_info(args)}, {managed})"
        return self._make(args, ELEMENT_BYTES[args["dtype"]], made)

    def op_decorate(self, args: Args) -> Code:
        made = f"{args['of']}->DecorateTensorHandle({tensor_info(args)})"
        return self._make(args, ELEMENT_BYTES[args["dtype"]], made)

    def op_subtensor(self, args: Args) -> Code:
        origin, parent = self.fresh("origin"), args["of"]
        declared = f"const unsigned int {origin}[] = {{{listed(args['origin'])}}};"
        where = f"*{parent}, {{{listed(args['shape'])}}}, {origin}"
        made = f"backend.factory->CreateSubTensorHandle({where})"
        return self._make(args, self._tensors[parent][0], made, declared)

    def op_acquire(self, args: Args) -> Code:
        return Code("backend.memoryManager->Acquire()")

    def op_release(self, args: Args) -> Code:
        return Code("backend.memoryManager->Release()")

    def op_map(self, args: Args) -> Code:
        return super().op_map(args)._replace(alignment=str(self._tensors[args["handle"]][0]))

    def op_can_import(self, args: Args) -> Code:
        code = self.op_import(args)
        return code._replace(expression=code.expression.replace("Import", "CanBeImported"))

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
    op_strides = _method("GetStrides()", _tensor_shape)
