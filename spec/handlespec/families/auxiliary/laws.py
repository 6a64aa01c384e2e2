"""The laws of Compute Library's aux tensor handler and its pack."""

from typing import NamedTuple

from handlespec.catalog import built_in
from handlespec.core.outcomes import NULL
from handlespec.families.allocator.laws import TENSOR_LAWS, TensorMonitor
from handlespec.laws import terms as t
from handlespec.laws.contract import Contract
from handlespec.laws.monitor import Spot
from handlespec.laws.storage import NONE, SURE, Tensor


class Entry(NamedTuple):
    tensor: str
    const: bool = False
    injected: bool = False


class Handler(NamedTuple):
    """Kept beside a handler's tensor."""

    #: The slot that it injected itself into, and the tensor whose description it refers to.
    slot: str = ""
    described_by: str = ""


class AuxMonitor(TensorMonitor):
    view_law, alignment_law = t.BORROWS_OR_OWNS, t.MAP_IS_USABLE

    @property
    def slot(self) -> str:
        return f"slot {self.args['slot']}"

    def before_add(self) -> None:
        entry = self.get(self.slot)
        self.owe(t.KEEP_PACK, not (entry and entry.injected), strict=False)

    before_remove = before_add

    def after_add(self) -> None:
        self.put(self.slot, Entry(self.args["tensor"], self.args["const"]))

    def after_remove(self) -> None:
        self.put(self.slot, None)

    def _packed(self, const: bool = False) -> str:
        entry = self.get(self.slot)
        return entry.tensor if entry and entry.const <= const else ""

    def after_get(self) -> None:
        named = str(self.outcome).removesuffix(" freed")
        due = self._packed(self.args["const"]) or NULL
        self.check(t.PACK, named == due, "the slot holds something else")

    def _requested(self) -> Tensor:
        like = self.args["info"] and self.get(self.args["info"])
        return Tensor(like.dtype, like.shape) if like else self.described()

    def _can_borrow_from(self, lender: str) -> bool:
        return bool(lender and self.get(lender) and self._requested().size <= self.get(lender).size)

    def _injects(self) -> bool:
        wanted = self.args["pack_inject"] and self._requested().size
        return bool(wanted and not self._can_borrow_from(self._packed()))

    def _owe_for_borrowing(self, lender: str) -> None:
        self.owe(t.KEEP_PARENT, not (self.get(lender) and self.root(lender)[1].orphan), False)

    def before_handler(self) -> None:
        packed = self._packed()
        self.owe(t.KEEP_PACK, not packed or self.get(packed), strict=bool(self._requested().size))
        self._owe_for_borrowing(packed)
        if self._injects():
            self.before_add()

    def before_wrap(self) -> None:
        self._owe_for_borrowing(self.args["source"])

    def after_handler(self) -> None:
        injects = self._injects()
        self._make_handler(self._packed(), not self.args["bypass_alloc"], self.slot * injects)
        if injects:
            self.put(self.slot, Entry(self.key, injected=True))

    def after_wrap(self) -> None:
        self._make_handler(self.args["source"], allocates=False, slot="")

    def _make_handler(self, lender: str, allocates: bool, slot: str) -> None:
        tensor = self._requested()._replace(on_trial=t.BORROWS_OR_OWNS.name)
        if not self._can_borrow_from(lender):
            tensor = tensor._replace(backing=SURE if allocates and tensor.size else NONE)
        elif tensor.size and not self.args["bypass_import"] and self.root(lender)[1].has_storage:
            # It copies the address, so the borrower in between may go.
            tensor = tensor._replace(parent=self.root(lender)[0])
        self.make(tensor)
        like = self.args["info"] or ""
        handler = self.get(f"{like} handler")
        self.put(f"{self.key} handler", Handler(slot, handler.described_by if handler else like))

    def after_map(self) -> None:
        me = self.me
        if self.key[0] == "a" and me.size and not me.parent and me.backing == NONE:
            self.check(t.BORROWS_OR_OWNS, not isinstance(self.outcome, Spot), "it has no storage")
        super().after_map()

    def before_destroy(self) -> None:
        handlers = (self.get(f"{name} handler") for name, _ in self.tensors())
        self.owe(t.KEEP_PARENT, not any(h and h.described_by == self.key for h in handlers), False)

    def after_destroy(self) -> None:
        super().after_destroy()
        if handler := self.get(f"{self.key} handler"):
            self.put(f"{self.key} handler", None)
            if handler.slot:
                self.put(handler.slot, None)


CONTRACT = Contract(
    AuxMonitor,
    (*TENSOR_LAWS, t.BORROWS_OR_OWNS, t.PACK),
    built_in("acl-aux"),
    looks=frozenset({"get", "peek", "poke"}),
    ignored=frozenset({"resizable"}),
)
