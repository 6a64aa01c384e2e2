"""The laws of Arm NN's working memory. Each block is a tensor, and a managed handle its view."""

from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

from handlespec.catalog import built_in
from handlespec.core.outcomes import OK, TRUE, flag, throws
from handlespec.families.handle.laws import HandleMonitor
from handlespec.families.workmem.operations import FAMILY
from handlespec.families.workmem.wiring import Slot
from handlespec.laws import terms as t
from handlespec.laws.contract import Contract
from handlespec.laws.monitor import Topic
from handlespec.laws.records import FREED, NONE, SURE, Tensor
from handlespec.laws.storage import LARGE

_PLAN = "plan"
#: Enough for the handles of every version.
_PLACE_ALIGNMENT = 8


class Plan(NamedTuple):
    ins: tuple[tuple[str, ...], ...] = ()
    outs: tuple[tuple[str, ...], ...] = ()
    #: Each id with the handle that it names.
    inputs: tuple[tuple[int, str], ...] = ()
    outputs: tuple[tuple[int, str], ...] = ()
    blocks: tuple[str, ...] = ()
    places: tuple[tuple[str, int], ...] = ()
    constructed: bool = False


class Working(NamedTuple):
    managed: tuple[str, ...]
    unmanaged: tuple[str, ...]
    allocated: bool = False


def _in_slot(layers: tuple[tuple[str, ...], ...], slot: Slot) -> str:
    layer = layers[slot.layer] if slot.layer < len(layers) else ()
    return layer[slot.position] if slot.position < len(layer) else ""


class WorkmemMonitor(HandleMonitor):
    family, view_law = FAMILY, t.CYCLES
    may_throw = (HandleMonitor.may_throw - {"new"}) | {"validate", "handle"}
    guarded_by: ClassVar = {**HandleMonitor.guarded_by, "free": t.CYCLES, "validate": t.BINDINGS}

    @property
    def plan(self) -> Plan:
        return self.get(_PLAN) or Plan()

    @property
    def situation(self) -> Topic:
        *usual, last = super().situation
        op, memory = self.call.op.name, self.get(self.key)
        bindings = (self.plan.inputs, self.plan.outputs) if op in ("handle", "validate") else None
        asked = bindings and (self.args.get("id"), self.args.get("ids"))
        return *usual, isinstance(memory, Working) and memory.allocated, bindings, asked, last

    def _extend(self, **more: tuple[Any, ...]) -> None:
        plan = self.plan
        self.put(_PLAN, plan._replace(**{k: getattr(plan, k) + v for k, v in more.items()}))

    def _owe_layout(self, sound: object) -> None:
        self.owe(t.SOUND_LAYOUT, sound and not self.plan.constructed, strict=False)

    def before_layer(self) -> None:
        self._owe_layout(self.args["number"] == len(self.plan.ins))

    def after_layer(self) -> None:
        self._extend(ins=(self.args["in"],), outs=(self.args["out"],))

    def _reads_exist(self) -> bool:
        return all(_in_slot(self.plan.ins, slot) for slot in self.args["reads"])

    def before_input(self) -> None:
        fresh = self.args["id"] not in dict(self.plan.inputs)
        self._owe_layout(fresh and self.args["reads"] and self._reads_exist())

    def after_input(self) -> None:
        self._extend(inputs=((self.args["id"], _in_slot(self.plan.ins, self.args["reads"][0])),))

    def before_output(self) -> None:
        ids = [*self.args["ids"], *dict(self.plan.outputs)]
        writer = _in_slot(self.plan.outs, self.args["from"])
        self._owe_layout(len(set(ids)) == len(ids) and writer and self._reads_exist())

    def after_output(self) -> None:
        writer = _in_slot(self.plan.outs, self.args["from"])
        self._extend(outputs=tuple((id, writer) for id in self.args["ids"]))

    def before_block(self) -> None:
        self._owe_layout(self.args["source"] == "malloc" and self.args["size"])

    def after_block(self) -> None:
        self.make(Tensor(shape=(self.args["size"],)))
        self._extend(blocks=(self.key,))

    def before_place(self) -> None:
        offset, block = self.args["offset"], self.get(self.args["block"])
        self._owe_layout(offset % _PLACE_ALIGNMENT == 0 and offset < block.size)

    def after_place(self) -> None:
        self._extend(places=((self.args["block"], self.args["offset"]),))

    def before_construct(self) -> None:
        managed, places = self.args["managed"], self.plan.places
        given = [*managed, *self.args["unmanaged"]]
        self._owe_layout(len(set(given)) == len(given) and len(managed) == len(places))
        for name, (block, offset) in zip(managed, places, strict=False):
            handle = self.get(name)
            self._owe_layout(handle.kind == "importable")
            self._owe_layout(offset + handle.size <= self.get(block).size)
            self.owe(t.LEAVE_MANAGED, not (handle.imported or handle.allocated), strict=False)

    def after_construct(self) -> None:
        self.put(self.key, Working(self.args["managed"], self.args["unmanaged"]))
        self.put(_PLAN, self.plan._replace(constructed=True))
        for name, (block, offset) in zip(self.args["managed"], self.plan.places, strict=True):
            self.restock(name, NONE, parent=block, offset=offset, on_trial="")
            self.views(block).add(name)

    def before_import(self) -> None:
        self.owe(t.LEAVE_MANAGED, not self.me.parent, strict=False)
        super().before_import()

    def _judge_rebinding(self, answer: str) -> None:
        reason = "it has accepted a buffer that is no better aligned"
        self.check(t.LAST_IMPORT_WINS, self.outcome == TRUE, reason, TRUE)

    def before_map(self) -> None:
        if self.me.parent:
            self.owe(t.WHILE_ACQUIRED, self.get(self.me.parent).backing == SURE, strict=False)
        else:
            super().before_map()

    def after_map(self) -> None:
        if not self.duty:
            self.judge_mapping()

    def before_allocate(self) -> None:
        if self.key[0] == "w":
            self.owe(t.ALLOCATOR_SUCCEEDS, not self.args["fail"], strict=False)
        else:
            self.owe(t.LEAVE_MANAGED, not self.me.parent, strict=False)
            super().before_allocate()

    def after_allocate(self) -> None:
        if self.key[0] != "w":
            super().after_allocate()
        elif self.check(t.CYCLES, not self.failed, "the allocator gave all the memory", OK):
            self._set_allocated(True)

    def after_free(self) -> None:
        self._set_allocated(False)

    def _set_allocated(self, allocated: bool) -> None:
        if self.get(self.key).allocated != allocated:
            self.update(allocated=allocated)
            for name in () if allocated else self.get(self.key).managed:
                self.expect_back(name)
            for block in self.plan.blocks:
                self.restock(block, SURE if allocated else NONE, FREED)

    def before_destroy(self) -> None:
        """Only a working memory is destroyed, and its handles go with it."""

    def after_destroy(self) -> None:
        self._set_allocated(False)
        memory = self.get(self.key)
        for name in (*memory.managed, *memory.unmanaged):
            self.remove(name)
        self.put(self.key, None)

    def after_is_allocated(self) -> None:
        due = flag(self.get(self.key).allocated)
        self.check(t.CYCLES, self.outcome == due, "the last allocate or free says otherwise", due)

    def after_held(self) -> None:
        blocks = map(self.get, self.plan.blocks)
        due = sum(block.size for block in blocks if block.backing == SURE)
        reason = "each block should be held once, from allocate until free"
        self.check(t.CYCLES, self.outcome == str(due), reason, due)

    def after_handle(self) -> None:
        bound = dict(self.plan.inputs if self.args["side"] == "input" else self.plan.outputs)
        due = bound.get(self.args["id"])
        holds = self.outcome == due if due else self.threw
        reason = "the layout binds that id to another handle" if due else "no binding has that id"
        self.check(t.BINDINGS, holds, reason, due or "an exception")

    def before_validate(self) -> None:
        count = len(self.plan.inputs) + len(self.plan.outputs)
        self.owe(t.ALL_IDS, len(self.args["ids"]) == count, len(self.args["ids"]) > count)

    def after_validate(self) -> None:
        ids, inputs, outputs = self.args["ids"], dict(self.plan.inputs), dict(self.plan.outputs)
        parts = sorted(ids[: len(inputs)]), sorted(ids[len(inputs) :])
        if parts == (sorted(inputs), sorted(outputs)):
            self.check(t.BINDINGS, self.outcome == OK, "the list has every id once", OK)
        else:
            due = throws("InvalidArgumentException")
            self.check(t.BINDINGS, self.outcome == due, "an id is unknown or repeated", due)


def scenarios() -> Iterator[list[str]]:
    def loaded(size: int) -> list[str]:
        return [
            f"new h0 dtype=uint8 shape={size} kind=importable",
            *(f"block b0 size={size} source=malloc", "place b0 offset=0", "layer 0 in=h0 out=h0"),
            *("input id=0 reads=0:0", "output ids=1 from=0:0", "construct w0 managed=h0"),
            *("allocate w0", "map h0"),
        ]

    asked = ["handle w0 input 0", "validate w0 ids=0,1", "validate w0 ids=0,0"]
    yield [*loaded(8), "poke h0+0 0102", "allocate w0", "peek h0+0 size=2", *asked, "free w0"]
    yield from ([*loaded(LARGE), ending, "inspect h0+0"] for ending in ("free w0", "destroy w0"))
    imports = [f"import h0 u0+{offset} malloc" for offset in (0, 64, 1)]
    yield ["buffer u0 size=128", "new h0 dtype=float32 shape=2 kind=importable", *imports]


CONTRACT = Contract(
    WorkmemMonitor,
    (*t.EVERY_FAMILY, t.LAST_IMPORT_WINS, t.REFUSAL_IS_CLEAN, t.CYCLES, t.BINDINGS,
     t.REFUSAL_CHANGES_NOTHING),
    built_in("workmem-overlay"),
    looks=frozenset({"held", "is_allocated", "handle", "validate", "peek", "poke", "inspect"}),
    ignored=frozenset({"connections", "swap", "slots", "complaint", "sync"}),
    scenarios=scenarios,
)  # fmt: skip
