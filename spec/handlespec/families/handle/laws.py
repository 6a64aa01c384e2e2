"""The laws of Arm NN's tensor handles."""

from typing import ClassVar

from handlespec.core.calls import Call
from handlespec.core.outcomes import FALSE, NULL, OK, TRUE, throws
from handlespec.core.values import SHAPE, Address
from handlespec.families.handle import profile
from handlespec.families.handle.law_generators import GENERATORS, scenarios
from handlespec.families.handle.operations import FAMILY
from handlespec.families.handle.proof_scopes import scopes
from handlespec.families.handle.ref import REF_24
from handlespec.laws import terms as t
from handlespec.laws.contract import Contract
from handlespec.laws.monitor import BUFFER_ALIGNMENT, Spot
from handlespec.laws.storage import MAYBE, NONE, SURE, StorageMonitor, Tensor

_REFUSALS = (FALSE, throws("MemoryImportException"))
#: The key of the latest `can_import`, for as long as only maps have followed it.
_PROBED = "probed"
_SUBTENSOR, _DECORATION = "subtensor", "decoration"


def _alignment(address: Address) -> int:
    offset = address.offset | BUFFER_ALIGNMENT
    return offset & -offset


class HandleMonitor(StorageMonitor):
    may_throw = frozenset({"map", "import", "can_import", "manage", "allocate"})
    refusable = frozenset({"import", "can_import", "decorate", "subtensor"})
    guarded_by: ClassVar = {
        "map": t.MAP_IS_USABLE,
        "import": t.REFUSAL_IS_CLEAN,
        "unimport": t.UNIMPORT_IS_SAFE,
        "copy_in": t.ROUND_TRIP,
        "copy_out": t.ROUND_TRIP,
    }

    def after(self) -> None:
        super().after()
        if self.call.op.name not in ("map", "can_import"):
            self.put(_PROBED, None)

    def give_up(self) -> None:
        self.put(_PROBED, None)
        super().give_up()

    def after_new(self) -> None:
        self.make(Tensor(self.args["dtype"], self.args["shape"], kind=self.args["kind"]))

    def before_destroy(self) -> None:
        views = (other for _, other in self.tensors() if other.parent == self.key)
        self.owe(t.KEEP_PARENT, not any(views), strict=False)

    def after_destroy(self) -> None:
        self.remove(self.key)

    # Lifetimes. A view's own manage and allocate do nothing.

    def before_manage(self) -> None:
        if not self.me.parent:
            self.owe(t.MANAGE_ONCE, not self.me.pooled)
            self.owe(t.MANAGE_FIRST, not self.me.allocated)
            self._owe_for_planning()

    def _owe_for_planning(self) -> None:
        self.owe(t.PLAN_FIRST, not self.pool.acquired, strict=not self.me.pooled)
        self.owe(t.KEEP_POOLED, not self.pool.bereft, strict=False)

    def after_manage(self) -> None:
        if self._took_effect():
            self.begin_lifetime()

    def before_allocate(self) -> None:
        self.owe(t.ALLOCATE_ONCE, not self.me.allocated)
        if self.me.pooled:
            self._owe_for_planning()

    def after_allocate(self) -> None:
        me = self.me
        if self._took_effect() and not (me.pooled or me.allocated):
            plain = me.size and me.kind == "managed" and not me.imported
            self.restock(self.key, SURE if plain else MAYBE)
        if not me.parent and not (me.pooled and self.failed):
            self.update(allocated=True)

    def _took_effect(self) -> bool:
        importing = self.me.kind == "importable" or self.me.imported
        self.check(t.CALLS_SUCCEED, importing or not self.threw, "no duty forbids the call")
        return not (self.failed or self.me.parent)

    # Addresses and bytes.

    def _owe_for_touching(self, needs_storage: bool) -> None:
        _, root, _ = self.root(self.key)
        if root.pooled and not self.pool.acquired:
            surely = root.kind == "managed" and not root.imported
            self.owe(t.WHILE_ACQUIRED, root.imported and not root.doubt, strict=surely)
        self.owe_for_use(needs_storage)

    def before_map(self) -> None:
        self._owe_for_touching(needs_storage=bool(self.me.parent))

    def after_map(self) -> None:
        me, seen = self.me, self.outcome
        if me.backing == NONE and me.size and not (me.pooled or me.parent):
            self.choose(("no storage", me.kind), "an address" if isinstance(seen, Spot) else seen)
        probed = self.get(_PROBED)
        self.judge_mapping(t.PROBE if probed and probed[0] == self.key else None)

    def after_unmap(self) -> None:
        self.update(self.root(self.key)[0], at=None)

    def before_copy_out(self) -> None:
        self._owe_for_touching(needs_storage=True)
        _, root, offset = self.root(self.key)
        size = len(self.args["data"]) if "data" in self.args else self.me.size
        self.owe(t.STAY_INSIDE, size == self.me.size and offset + self.me.extent <= root.extent)
        if root.imported:
            self.owe(t.STAY_INSIDE, self.in_live_buffer(root.imported, root.extent))

    def after_copy_out(self) -> None:
        if self.me.size and not self.duty:
            self.move_bytes(self.key, list(self.me.rows()), self.args.get("data"))

    before_copy_in, after_copy_in = before_copy_out, after_copy_out

    # Imports.

    def _is_flagged(self) -> bool | None:
        flags = self.me.flags
        return None if flags is None else bool(flags & profile.SOURCE_BITS[self.args["source"]])

    def before_import(self) -> None:
        address = self.args["address"]
        if address and address.base[0] != "u":
            self.owe(t.LEND_HOST_MEMORY, False, strict=False)
            return
        fit = self.in_live_buffer(address, self.me.extent)
        self.owe(t.LEND_FIT_BUFFER, fit, strict=self.call.op.name == "import")
        # Only a real dma-buf may be passed as one to a backend that would use it.
        honest = self.args["source"] == "malloc" or not self._is_flagged()
        self.owe(t.LEND_HOST_MEMORY, honest, strict=False)

    before_can_import = before_import

    def after_can_import(self) -> None:
        promised = self.outcome == TRUE and self.me.kind == "importable"
        self.put(_PROBED, (self.key, *self._offered()) if promised else (self.key,))
        if promised:
            self.sequel = Call(FAMILY.ops["import"], self.args)
        self.check(t.PROBE, self.outcome in (TRUE, *_REFUSALS), "that is no answer")

    def _offered(self) -> tuple[Address | None, str]:
        return self.args["address"], self.args["source"]

    def after_import(self) -> None:
        me, accepted, (address, source) = self.me, self.outcome == TRUE, self._offered()
        if not accepted:
            self.check(t.REFUSAL_IS_CLEAN, self.outcome in _REFUSALS, "callers do not expect that")
        if address:
            self._judge_answer(address, source, accepted)
        else:
            self.check(t.IMPORT_ALIASES, not accepted, "null can never be mapped")
        if accepted and (source != "malloc" or not address):
            self.give_up()
        elif accepted:
            trial = t.LAST_IMPORT_WINS.name if me.imported else ""
            self.restock(self.key, MAYBE, imported=address, doubt="", on_trial=trial)
        else:
            why = profile.WRONG_SOURCE if source != "malloc" else profile.WRONG_ADDRESS
            self.choose(("refusal", why, me.kind), str(self.outcome))
            self._cast_doubt(why, t.REFUSAL_IS_CLEAN)

    def _judge_answer(self, address: Address, source: str, accepted: bool) -> None:
        me, flagged, alignment = self.me, self._is_flagged(), _alignment(address)
        bare = not (me.pooled or me.allocated or me.at)
        if flagged is False:
            self.check(t.FLAGS, not accepted, "its flags lack that source")
        if self.get(_PROBED) == (self.key, address, source) and bare:
            self.check(t.PROBE, accepted, "can_import has just promised it")
        if source != "malloc" or self.duty:
            return
        if me.imported and not me.doubt and alignment >= _alignment(me.imported):
            self.check(t.LAST_IMPORT_WINS, accepted, "it took a buffer no better than this one")
        elif flagged and bare and me.kind != "managed" and alignment == BUFFER_ALIGNMENT:
            self.check(t.FLAGS, accepted, "its flags offer that source")
        if not (me.parent or me.imported) and (bare or me.backing != MAYBE):
            holding = "pool" if me.pooled else "nothing" if bare else "own"
            answer = "accepted" if accepted else "refused"
            self.choose(("import", me.kind, holding, me.dtype, alignment), answer)

    def _cast_doubt(self, cause: str, law: t.Law) -> None:
        me = self.me
        doubt = cause if me.doubt in ("", cause) else "several"
        self.update(doubt=doubt if me.imported else "", on_trial=law.name)

    def after_unimport(self) -> None:
        self.applied.append(t.UNIMPORT_IS_SAFE)
        if not self.me.parent:
            # Ethos-N drops even its own storage.
            self.restock(self.key, MAYBE)
        self._cast_doubt("unimport", t.UNIMPORT_IS_SAFE)

    def after_import_flags(self) -> None:
        flags = int(str(self.outcome)) if str(self.outcome).isdigit() else None
        self.check(t.FLAGS, flags is not None and self.me.flags in (None, flags), "they changed")
        self.update(flags=flags)
        self.choose(("flags", self.me.kind), str(flags))

    # Views and layout.

    def before_subtensor(self) -> None:
        parent = self.get(self.args["of"])
        ranks = {len(parent.shape), len(self.args["shape"]), len(self.args["origin"])}
        self.owe(t.DESCRIBE_VIEW, len(ranks) == 1)
        self.before_decorate()

    def before_decorate(self) -> None:
        self.owe(t.KEEP_PARENT, not self.get(self.args["of"]).orphan)

    def after_subtensor(self) -> None:
        of, shape, origin = self.args["of"], self.args["shape"], self.args["origin"]
        parent = self.get(of)
        inside = all(a + b <= c for a, b, c in zip(origin, shape, parent.shape, strict=True))
        view = Tensor(parent.dtype, shape, parent.steps, _SUBTENSOR, parent=of)
        self._made_view(view._replace(offset=parent.distance(origin)), inside)

    def after_decorate(self) -> None:
        of = self.args["of"]
        view = Tensor(self.args["dtype"], self.args["shape"], kind=_DECORATION, parent=of)
        self._made_view(view, inside=view.size <= self.get(of).extent)

    def _made_view(self, view: Tensor, inside: bool) -> None:
        if not inside:
            self.check(t.VIEW_INSIDE, self.outcome == NULL, "it reaches outside the parent")
        if self.outcome == OK:
            self.make(view)

    def after_parent(self) -> None:
        if self.me.kind == _SUBTENSOR:
            self.check(t.VIEW_ALIASES, self.outcome == self.me.parent, "that is not its parent")
        elif not self.me.parent:
            self.check(t.LAYOUT, self.outcome == NULL, "it is no view")

    def before_parent(self) -> None:
        self.owe(t.KEEP_PARENT, not self.me.orphan)

    before_shape = before_strides = before_parent

    def after_shape(self) -> None:
        self.check(t.LAYOUT, self.outcome == SHAPE.write(self.me.shape), "it was given another")

    def after_strides(self) -> None:
        me, words = self.me, str(self.outcome).split(",")
        strides = tuple(int(word) for word in words if word.isdigit())
        if not me.size:
            return
        # Compute Library gives a tensor of rank 1 a second stride, for its whole length.
        strides = strides[-len(me.shape) :]
        sound = len(strides) == len(me.shape) and strides[-1] == me.element
        inner = zip(strides, strides[1:], me.shape[1:], strict=False)
        sound = sound and all(outer >= step * extent for outer, step, extent in inner)
        if self.check(t.LAYOUT, sound, "they do not lay the elements side by side"):
            self.check(t.LAYOUT, me.strides in ((), strides), "they are not what they were")
            if strides != me.steps:
                self.restock(self.key, me.backing)
            self.update(strides=strides)


CONTRACT = Contract(
    HandleMonitor,
    (
        *t.EVERY_FAMILY, t.LAST_IMPORT_WINS, t.REFUSAL_IS_CLEAN, t.FLAGS, t.PROBE,
        t.UNIMPORT_IS_SAFE, t.ROUND_TRIP, t.LAYOUT, t.VIEW_ALIASES, t.VIEW_INSIDE, t.PROFILE,
        t.REFUSAL_CHANGES_NOTHING,
    ),
    REF_24,
    looks=frozenset({"can_import", "copy_in", "copy_out", "shape", "parent", "peek", "poke"}),
    queries=frozenset({"import_flags", "strides", "unmap"}),
    introductions=("import_flags {}", "strides {}"),
    generators=GENERATORS,
    scenarios=scenarios,
    scopes=scopes,
    survey=profile.survey,
    describe=profile.describe,
)  # fmt: skip
