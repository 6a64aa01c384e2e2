"""The laws of Compute Library's aux tensor handler and its pack."""

from collections.abc import Iterator
from typing import NamedTuple

from handlespec.catalog import built_in
from handlespec.core.outcomes import NULL
from handlespec.families.allocator.laws import TENSOR_LAWS, TensorMonitor, tensor_scenarios
from handlespec.families.auxiliary.operations import FAMILY
from handlespec.laws import terms as t
from handlespec.laws.contract import Contract
from handlespec.laws.index import Index
from handlespec.laws.monitor import Spot, Topic
from handlespec.laws.records import NONE, SURE, Tensor
from handlespec.laws.storage import LARGE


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
    family, view_law, alignment_law = FAMILY, t.BORROWS_OR_OWNS, t.MAP_IS_USABLE

    @property
    def situation(self) -> Topic:
        *usual, last = super().situation
        return *usual, self.get(self.slot) if self.call.op.name == "get" else None, last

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

    def before_get(self) -> None:
        packed = self._packed(self.args["const"])
        self.owe(t.KEEP_PACK, not packed or self.get(packed), harmless=True)

    def after_get(self) -> None:
        named = str(self.outcome).removesuffix(" freed")
        due = self._packed(self.args["const"]) or NULL
        self.check(t.PACK, named == due, "that is not what was last put in the slot", due)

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
        elif (
            tensor.size
            and not self.args["bypass_import"]
            and self.has_storage(self.root(lender)[1])
        ):
            # It copies the address, so the borrower in between may go.
            tensor = tensor._replace(parent=self.root(lender)[0])
        self.make(tensor)
        like = self.args["info"] or ""
        handler = self.get(f"{like} handler")
        described_by = handler.described_by if handler else like
        self.put(f"{self.key} handler", Handler(slot, described_by))
        if described_by:
            self._described_by(described_by).add(self.key)

    def _described_by(self, key: str) -> Index:
        return Index(self.world, f"described by {key}")

    def after_map(self) -> None:
        me = self.me
        if self.key[0] == "a" and me.size and not me.parent and me.backing == NONE:
            reason = "the handler was told to take no storage"
            self.check(t.BORROWS_OR_OWNS, not isinstance(self.outcome, Spot), reason, NULL)
        super().after_map()

    def before_destroy(self) -> None:
        self.owe(t.KEEP_PARENT, not self._described_by(self.key), strict=False)

    def after_destroy(self) -> None:
        super().after_destroy()
        if handler := self.get(f"{self.key} handler"):
            self.put(f"{self.key} handler", None)
            self._described_by(handler.described_by).discard(self.key)
            if handler.slot:
                self.put(handler.slot, None)


def scenarios() -> Iterator[list[str]]:
    yield from tensor_scenarios()
    packed = ["new t0 dtype=float32 shape=4", "allocate t0", "add t0 slot=0", "get slot=0"]
    yield [*packed, "remove slot=0", "get slot=0", "add t0 slot=1 const=true", "get slot=1"]
    for shape in (2, 8):
        made = f"handler a0 slot=0 dtype=float32 shape={shape} pack_inject=true"
        yield [*packed, made, "map a0", "get slot=0", "destroy a0", "get slot=0"]
    yield [f"handler a0 slot=0 dtype=uint8 shape={LARGE}", "map a0", "destroy a0", "inspect a0+0"]


CONTRACT = Contract(
    AuxMonitor,
    (*TENSOR_LAWS, t.BORROWS_OR_OWNS, t.PACK),
    built_in("acl-aux"),
    looks=frozenset({"get", "peek", "poke", "inspect"}),
    ignored=frozenset({"resizable"}),
    scenarios=scenarios,
)
