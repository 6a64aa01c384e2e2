"""The laws of Arm NN's tensor handles."""

from typing import ClassVar, NamedTuple

from handlespec.core.calls import Call
from handlespec.core.outcomes import ERROR, FALSE, NULL, OK, TRUE, ends_trace, throws
from handlespec.core.values import SHAPE, Address, Space
from handlespec.families.handle import profile
from handlespec.families.handle.law_adaptation import adapted, probes
from handlespec.families.handle.law_scenarios import scenarios
from handlespec.families.handle.operations import FAMILY
from handlespec.families.handle.proof_scopes import scopes
from handlespec.families.handle.ref import REF_24
from handlespec.laws import terms as t
from handlespec.laws.contract import Contract
from handlespec.laws.monitor import BUFFER_ALIGNMENT, BY_COPY, BY_DEVICE, Spot, Topic
from handlespec.laws.pairing import PairingMonitor
from handlespec.laws.records import MAYBE, NONE, SURE, Tensor
from handlespec.laws.storage import LARGE

_REFUSALS = (FALSE, ERROR, throws("MemoryImportException"))
_A_REFUSAL = "false, error or MemoryImportException"
#: The key of the latest `can_import`, for as long as only calls that change nothing follow it.
_PROBED = "probed"
_AFTER_A_PROBE = frozenset({"map", "unmap", "peek", "can_import"})
_SUBTENSOR, _DECORATION = "subtensor", "decoration"
_PROMISED = "promised"


class Promises(NamedTuple):
    """What the factory has said of its handles."""

    flags: int = 0
    subtensors: bool = False


def _alignment(address: Address) -> int:
    offset = address.offset | BUFFER_ALIGNMENT
    return offset & -offset


class HandleMonitor(PairingMonitor):
    family = FAMILY
    may_throw = frozenset({"new", "map", "import", "can_import", "manage", "allocate"})
    refusable = frozenset({"import", "can_import", "decorate", "subtensor"})
    guarded_by: ClassVar = {
        "map": t.MAP_IS_USABLE,
        "import": t.REFUSAL_IS_CLEAN,
        "unimport": t.UNIMPORT_IS_SAFE,
        "copy_in": t.ROUND_TRIP,
        "copy_out": t.ROUND_TRIP,
        "device_write": t.DEVICE_AGREES,
        "device_read": t.DEVICE_AGREES,
    }

    @property
    def situation(self) -> Topic:
        op, args = self.call.op.name, self.args
        *usual, last = super().situation
        more: object = None
        if self.duty is t.USE_LIVE_OBJECTS or self.lost:
            pass
        elif op == "new":
            more = profile.shape_class(args["shape"])
        elif op in ("import", "can_import"):
            buffer = self.buffer_at(args["address"])
            more = args["source"], buffer and buffer.dmabuf, self.me.flags
        elif op in ("subtensor", "decorate"):
            parent = self.get(args["of"])
            more = parent.kind, parent.dtype, self._is_inside(parent)
        elif op in ("acquire", "release"):
            pool = self.pool()
            more = pool.used, pool.acquired, pool.muddled
        return *usual, more, last

    def usual_answer(self) -> str | None:
        return ",".join(map(str, self.me.steps)) if self.call.op.name == "strides" else None

    def after(self) -> None:
        super().after()
        if self.call.op.name not in _AFTER_A_PROBE and self.get(_PROBED):
            self.put(_PROBED, None)

    def after_new(self) -> None:
        dtype, shape, kind = self.args["dtype"], self.args["shape"], self.args["kind"]
        tensor = Tensor(dtype, shape, kind=kind, pool=self.pool_key)
        if made := self.outcome == OK:
            self.make(tensor)
        if tensor.size < LARGE and not ends_trace(str(self.outcome)):
            choice = profile.MADE if made else profile.REFUSED
            self.choose(("new", kind, dtype, profile.shape_class(shape)), choice)

    def before_destroy(self) -> None:
        self.owe(t.KEEP_PARENT, not self.views(self.key), strict=False)
        if self.me.maps or self.me.holders:
            self.owe_unmapped()

    def after_destroy(self) -> None:
        self.remove(self.key)

    # Lifetimes. Arm NN's runtime manages and allocates only the handle that a view is part of.

    def before_manage(self) -> None:
        me = self.me
        if self._owe_for_planning(me):
            self.owe(t.MANAGE_ONCE, not me.lifetime, harmless=True)
            self.owe(t.MANAGE_FIRST, not me.allocated, harmless=True)
            self.owe(t.PLAN_FIRST, not self.pool(me).acquired, not me.lifetime, harmless=True)
            self.owe(t.KEEP_POOLED, not self.pool(me).bereft, strict=False)

    def _owe_for_planning(self, me: Tensor) -> bool:
        """Returns whether the call may have an effect."""
        self.owe(t.PLAN_ON_PARENT, not me.parent, strict=False, harmless=True)
        if not me.parent:
            self.owe_unmapped()
        return not me.parent

    def after_manage(self) -> None:
        self._after_planning()
        if not (self.refused or self.me.parent):
            self.begin_lifetime()

    def before_allocate(self) -> None:
        me = self.me
        if self._owe_for_planning(me):
            self.owe(t.ALLOCATE_ONCE, not me.allocated, harmless=True)
        if me.lifetime:
            self.owe(t.PLAN_FIRST, not self.pool(me).acquired, strict=False, harmless=True)
            self.owe(t.KEEP_POOLED, not self.pool(me).bereft, strict=False)

    def after_allocate(self) -> None:
        me = self.me
        self._after_planning()
        if me.lifetime and not self.refused:
            self.end_lifetime()
        elif not (me.parent or me.lifetime or me.allocated):
            if not self.refused:
                # Where storage comes with construction, allocate may do nothing.
                plain = me.size and me.kind == "managed" and not me.imported and me.backing != MAYBE
                self.restock(self.key, SURE if plain else MAYBE)
            self.update(allocated=True)

    def _after_planning(self) -> None:
        me = self.me
        # A handle that is bound already may refuse more memory, and a small device a large tensor.
        bound = me.imported or (me.backing != NONE and not me.allocated)
        if not (me.kind == "importable" or bound or me.parent or not 0 < me.size < LARGE):
            self.must_succeed()
        if self.duty and not self.duty.forgiven:
            if me.lifetime or self.call.op.name == "manage":
                self.muddle(me.pool)
            self.restock(self.key, NONE if me.lifetime else MAYBE)

    # Addresses and bytes.

    def _owe_for_touching(self, needs_storage: bool) -> None:
        _, root, _ = self.root(self.key)
        if root.lifetime and not self.pool(root).acquired:
            surely = root.kind == "managed" and not root.imported
            covered = root.imported and not root.doubt
            self.owe(t.WHILE_ACQUIRED, covered, strict=surely, harmless=not needs_storage)
        self.owe_for_use(needs_storage)

    def before_map(self) -> None:
        self._owe_for_touching(needs_storage=bool(self.me.parent))
        self.owe_for_mapping()

    def after_map(self) -> None:
        me, seen = self.me, self.outcome
        if me.backing == NONE and me.size and not (me.lifetime or me.parent or me.imported):
            self.choose(("no storage", me.kind), "an address" if isinstance(seen, Spot) else seen)
        probed = self.get(_PROBED)
        # Backends differ on what a tensor of no bytes shows, and nobody may use it.
        if me.size:
            self.judge_mapping(t.PROBE if probed and probed[0] == self.key else None)
        self.hold()
        if self.duty is t.WHILE_ACQUIRED and not self.me.imported:
            # The driver may be unable to tell that the pool's memory has gone.
            self.restock(self.root(self.key)[0], NONE)

    def before_copy_out(self) -> None:
        self._owe_for_touching(needs_storage=True)
        me, (_, root, offset) = self.me, self.root(self.key)
        size = len(self.args["data"]) if "data" in self.args else me.size
        self.owe(t.STAY_INSIDE, size == me.size and offset + me.extent <= root.extent)
        if root.imported:
            self.owe(t.STAY_INSIDE, self.in_live_buffer(root.imported, root.extent))
        self.owe_unmapped()

    def after_copy_out(self) -> None:
        way = BY_DEVICE if self.call.op.name.startswith("device_") else BY_COPY
        if self.me.size and self.duty in (None, t.MAP_IN_TURN):
            self.move_bytes(self.key, list(self.me.rows()), self.args.get("data"), way)

    before_copy_in = before_device_write = before_device_read = before_copy_out
    after_copy_in = after_device_write = after_device_read = after_copy_out

    # Imports.

    def _is_flagged(self) -> bool | None:
        flags = self.me.flags
        return None if flags is None else bool(flags & profile.SOURCE_BITS[self.args["source"]])

    def _is_honest(self) -> bool:
        """Whether the memory is of the source that the call names."""
        address, buffer = self.args["address"], self.buffer_at(self.args["address"])
        if buffer and buffer.dmabuf:
            return bool(self.args["source"] == "dmabuf" and not address.offset)
        return bool(self.args["source"] == "malloc")

    def before_can_import(self) -> None:
        address, importing = self.args["address"], self.call.op.name == "import"
        if address and address.space is not Space.BUFFER:
            self.owe(t.LEND_HOST_MEMORY, False, strict=False)
            return
        buffer, host = self.buffer_at(address), self.args["source"] == "malloc"
        fit = self.in_live_buffer(address, self.me.extent)
        self.owe(t.LEND_FIT_BUFFER, fit, importing, not address or (host and not importing))
        if address and not self._is_honest():
            # A wrong source may be named only to a backend that will not act on it.
            flagged = self._is_flagged()
            if flagged is None:
                flagged = self.backend.takes_dmabuf
            self.owe(t.LEND_HOST_MEMORY, not (flagged or (buffer and buffer.dmabuf)), strict=False)

    def before_import(self) -> None:
        self.before_can_import()
        self.owe_unmapped()

    def after_can_import(self) -> None:
        promised = self.outcome == TRUE and self.me.kind == "importable"
        self.put(_PROBED, (self.key, *self._offered()) if promised else (self.key,))
        if promised:
            self.sequel = Call(FAMILY.ops["import"], self.args)
        answered = self.outcome in (TRUE, *_REFUSALS)
        self.check(t.PROBE, answered, "callers do not expect that answer", f"true, {_A_REFUSAL}")

    def _offered(self) -> tuple[Address | None, str]:
        return self.args["address"], self.args["source"]

    def after_import(self) -> None:
        me, accepted, (address, source) = self.me, self.outcome == TRUE, self._offered()
        if not accepted:
            reason = "callers do not expect that kind of refusal"
            self.check(t.REFUSAL_IS_CLEAN, self.outcome in _REFUSALS, reason, _A_REFUSAL)
        if address:
            self._judge_answer(address, source, accepted)
        else:
            self.check(t.IMPORT_ALIASES, not accepted, "null is no memory to import", _A_REFUSAL)
        if not accepted:
            known = self._is_honest() and (source == "malloc" or self._is_flagged())
            why = profile.WRONG_ADDRESS if known else profile.WRONG_SOURCE
            if not (me.imported and self._is_as_good(address)):
                self.choose(("refusal", why, me.kind), str(self.outcome))
            self._cast_doubt("a second import" if self._is_as_good(address) else why)
        elif not address:
            self.restock(self.key, MAYBE)
            self._cast_doubt("several")
        elif not self._is_honest():
            self.give_up()
        else:
            trial = t.LAST_IMPORT_WINS.name if me.imported else ""
            self.restock(self.key, MAYBE, imported=address, doubt="", on_trial=trial)

    def _is_as_good(self, address: Address | None) -> bool:
        """Whether it is of the same space as the import in place, and no worse aligned."""
        me, buffer = self.me, self.buffer_at(address)
        if not (address and buffer and me.imported and self._is_honest()) or me.doubt:
            return False
        earlier = self.buffer_at(me.imported)
        same_space = buffer.dmabuf == earlier.dmabuf if earlier else not self.backend.takes_dmabuf
        return same_space and _alignment(address) >= _alignment(me.imported)

    def _judge_answer(self, address: Address, source: str, accepted: bool) -> None:
        me, flagged, alignment = self.me, self._is_flagged(), _alignment(address)
        bare = not (me.lifetime or me.allocated or me.backing == SURE)
        rebinding = me.imported or me.backing == MAYBE
        if flagged is False:
            self.check(t.FLAGS, not accepted, "its import flags lack that source", _A_REFUSAL)
        fair = self._is_honest() and me.size and (not self.duty or self.duty.forgiven)
        answer = profile.ACCEPTED if accepted else profile.REFUSED
        if fair and self._is_as_good(address):
            self._judge_rebinding(answer)
        if self.backend.binds_once and rebinding:
            return
        if self.get(_PROBED) == (self.key, address, source) and bare:
            self.check(t.PROBE, accepted, "can_import has just said true", TRUE)
        if not fair or me.imported:
            return
        if flagged and bare and me.kind != "managed" and alignment == BUFFER_ALIGNMENT:
            self.check(t.FLAGS, accepted, "its import flags offer that source", TRUE)
        if not me.parent and (bare or me.backing != MAYBE):
            holding = "pool" if me.lifetime else "nothing" if bare else "own"
            offered = alignment if source == "malloc" else source
            self.choose(("import", me.kind, holding, me.dtype, offered), answer)

    def _judge_rebinding(self, answer: str) -> None:
        self.choose(profile.SECOND_IMPORT, answer, t.LAST_IMPORT_WINS)

    def _cast_doubt(self, cause: str, law: t.Law = t.REFUSAL_IS_CLEAN) -> None:
        me = self.me
        doubt = cause if me.doubt in ("", cause) else "several"
        self.update(doubt=doubt if me.imported else "", on_trial=law.name)

    def before_unimport(self) -> None:
        self.owe_unmapped()

    def after_unimport(self) -> None:
        self.applied.append(t.UNIMPORT_IS_SAFE)
        if not self.me.parent:
            # Ethos-N drops even its own storage.
            self.restock(self.key, MAYBE)
        self._cast_doubt("unimport", t.UNIMPORT_IS_SAFE)

    def _number(self) -> int | None:
        return int(str(self.outcome)) if str(self.outcome).isdigit() else None

    def after_import_flags(self) -> None:
        me, flags = self.me, self._number()
        steady = flags is not None and me.flags in (None, flags)
        self.check(t.FLAGS, steady, "its import flags have changed", me.flags)
        self.update(flags=flags)
        self.choose(("flags", me.kind), str(flags))
        if flags is not None and me.kind == "importable" and (promised := self.get(_PROMISED)):
            reason = "the factory offers a source that its importable handle lacks"
            self.check(t.FACTORY, not promised.flags & ~flags, reason, flags | promised.flags)

    # The factory.

    def after_factory_flags(self) -> None:
        promised = self.get(_PROMISED) or Promises()
        self.put(_PROMISED, promised._replace(flags=promised.flags | (self._number() or 0)))
        self.choose(("factory flags", self.args["side"]), str(self.outcome))

    def after_capability(self) -> None:
        if self.args["name"] == "subtensors":
            promised = self.get(_PROMISED) or Promises()
            self.put(_PROMISED, promised._replace(subtensors=self.outcome == TRUE))
        self.choose(("capability", self.args["name"]), str(self.outcome))

    def after_kept(self) -> None:
        if self.me.kind == _DECORATION and not self.me.orphan:
            reason = "the parent does not keep its decorated handle alive"
            self.check(t.FACTORY, self.outcome == TRUE, reason, TRUE)

    # Views and layout.

    def before_subtensor(self) -> None:
        parent = self.get(self.args["of"])
        ranks = {len(parent.shape), len(self.args["shape"]), len(self.args["origin"])}
        self.owe(t.DESCRIBE_VIEW, len(ranks) == 1)
        self.before_decorate()

    def before_decorate(self) -> None:
        self.owe(t.KEEP_PARENT, not self.get(self.args["of"]).orphan)

    def _is_inside(self, parent: Tensor) -> bool:
        if self.call.op.name == "decorate":
            return self.call.described_bytes <= parent.extent
        spans = zip(self.args["origin"], self.args["shape"], parent.shape, strict=False)
        return all(start + extent <= whole for start, extent, whole in spans)

    def after_subtensor(self) -> None:
        of, shape, origin = self.args["of"], self.args["shape"], self.args["origin"]
        parent, promised = self.get(of), self.get(_PROMISED)
        inside = self._is_inside(parent)
        whole = inside and shape == parent.shape and parent.size and parent.kind == "managed"
        if whole and promised and promised.subtensors:
            self.check(t.FACTORY, self.outcome == OK, "the factory supports sub-tensors", OK)
        view = Tensor(parent.dtype, shape, parent.steps, _SUBTENSOR, parent=of)
        self._made_view(view._replace(offset=parent.distance(origin)), inside)

    def after_decorate(self) -> None:
        of = self.args["of"]
        view = Tensor(self.args["dtype"], self.args["shape"], kind=_DECORATION, parent=of)
        self._made_view(view, self._is_inside(self.get(of)))

    def _made_view(self, view: Tensor, inside: bool) -> None:
        if not inside:
            refused = self.outcome in (NULL, ERROR)
            self.check(t.VIEW_INSIDE, refused, "the view reaches outside its parent", NULL)
        if self.outcome == OK:
            self.make(view)

    def after_parent(self) -> None:
        me = self.me
        if me.kind == _SUBTENSOR:
            reason = "that is not the handle that the view was made of"
            self.check(t.VIEW_ALIASES, self.outcome == me.parent, reason, me.parent)
        elif not me.parent:
            self.check(t.LAYOUT, self.outcome == NULL, "the handle is not a view", NULL)

    def before_parent(self) -> None:
        self.owe(t.KEEP_PARENT, not self.me.orphan)

    before_shape = before_strides = before_kept = before_parent

    def after_shape(self) -> None:
        due = SHAPE.write(self.me.shape)
        # Compute Library has no rank 0, and only one empty shape.
        if self.me.shape and self.me.size:
            self.check(t.LAYOUT, self.outcome == due, "the tensor was made with another shape", due)

    def after_strides(self) -> None:
        me, words = self.me, str(self.outcome).split(",")
        strides = tuple(int(word) for word in words if word.isdigit())
        if not (me.size and me.shape):
            return
        # Compute Library gives a tensor of rank 1 a second stride, for its whole length.
        strides = strides[-len(me.shape) :]
        sound = len(strides) == len(me.shape) and strides[-1] == me.element
        inner = zip(strides, strides[1:], me.shape[1:], strict=False)
        sound = sound and all(outer >= step * extent for outer, step, extent in inner)
        due = ",".join(map(str, me.steps))
        if self.check(t.LAYOUT, sound, "those byte strides do not fit its shape and type", due):
            reason = "a view has its parent's strides" if me.parent else "its strides have changed"
            self.check(t.LAYOUT, me.strides in ((), strides), reason, due)
            if strides != me.steps:
                self.restock(self.key, me.backing)
            self.update(strides=strides)


CONTRACT = Contract(
    HandleMonitor,
    (
        *t.EVERY_FAMILY, t.LAST_IMPORT_WINS, t.REFUSAL_IS_CLEAN, t.FLAGS, t.PROBE,
        t.UNIMPORT_IS_SAFE, t.DEVICE_AGREES, t.FACTORY, t.LAYOUT, t.VIEW_ALIASES, t.VIEW_INSIDE,
        t.PROFILE, t.REFUSAL_CHANGES_NOTHING,
    ),
    REF_24,
    looks=frozenset({
        "can_import", "copy_in", "copy_out", "device_write", "device_read", "shape", "parent",
        "kept", "peek", "poke", "inspect",
    }),
    queries=frozenset({"import_flags", "strides", "unmap", "factory_flags", "capability"}),
    introductions=("import_flags {}", "strides {}"),
    scenarios=scenarios,
    scopes=scopes,
    experiments=profile.EXPERIMENTS,
    survey=profile.survey,
    describe=profile.describe,
    backend=profile.backend,
    adapted=adapted,
    own_probes=probes,
)  # fmt: skip
