"""`acl-aux`: `CpuAuxTensorHandler` of 2024 and `ITensorPack`, over the tensors of 23.11."""

from typing import ClassVar, Self

from ..errors import Segfault
from ..memory import Memory
from .info import TensorInfo
from .tensors import Tensor, Tensor2311


class TensorPack:
    """Tensors by slot. The pack owns nothing, and is not told when a tensor dies."""

    def __init__(self) -> None:
        self.entries: dict[int, tuple[Tensor, bool]] = {}

    def add(self, slot: int, tensor: Tensor, const: bool = False) -> None:
        self.entries[slot] = tensor, const

    def remove(self, slot: int) -> None:
        self.entries.pop(slot, None)

    def get(self, slot: int, const: bool = False) -> Tensor | None:
        """Only a const look-up sees a const entry."""
        tensor, entry_is_const = self.entries.get(slot, (None, False))
        return tensor if const or not entry_is_const else None


class AuxTensorHandler:
    """A temporary `tensor` that borrows memory where it can. Make one with `for_slot` or `wrap`.

    It refers to the caller's description, and writes to it.
    """

    tensor_class: ClassVar[type[Tensor]] = Tensor2311

    def __init__(self, memory: Memory) -> None:
        self.tensor = self.tensor_class(memory)
        self.injected: tuple[TensorPack, int] | None = None

    @classmethod
    def for_slot(
        cls,
        memory: Memory,
        slot: int,
        info: TensorInfo,
        pack: TensorPack,
        *,
        pack_inject: bool = False,
        bypass_alloc: bool = False,
        bypass_import: bool = False,
    ) -> Self:
        """Borrow from the tensor in the slot if it is large enough, or else allocate."""
        handler = cls(memory)
        if not _alive(info).size:
            return handler
        handler.tensor.info = info
        packed = pack.get(slot)
        if packed and handler.fits_in(packed):
            if not bypass_import:
                handler.borrow(packed)
            return handler
        if not bypass_alloc:
            handler.tensor.allocate()
        if pack_inject:
            handler.inject(pack, slot)
        return handler

    @classmethod
    def wrap(
        cls, memory: Memory, info: TensorInfo, tensor: Tensor, *, bypass_import: bool = False
    ) -> Self:
        """Show a tensor's memory under another description, or stay null if that is larger."""
        handler = cls(memory)
        handler.tensor.info = _alive(info)
        if not bypass_import and handler.fits_in(tensor):
            handler.borrow(tensor)
        return handler

    def fits_in(self, lender: Tensor) -> bool:
        if lender.destroyed:
            raise Segfault("the tensor to borrow from has been destroyed")
        return self.tensor.info.size <= _alive(lender.info).size

    def borrow(self, lender: Tensor) -> None:
        self.tensor.import_memory(lender.buffer())

    def inject(self, pack: TensorPack, slot: int) -> None:
        pack.add(slot, self.tensor)
        self.injected = pack, slot

    def withdraw(self) -> None:
        """Empty the slot that the handler filled, whatever it holds by now."""
        if self.injected:
            pack, slot = self.injected
            pack.remove(slot)

    def destroy(self) -> None:
        """The destructor. The description is the caller's, and lives on."""
        self.withdraw()
        _alive(self.tensor.info)
        self.tensor.free()
        self.tensor.destroyed = True


def _alive(info: TensorInfo) -> TensorInfo:
    if info.destroyed:
        raise Segfault("the description died with its tensor")
    return info
