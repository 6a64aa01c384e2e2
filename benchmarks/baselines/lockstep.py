"""A `transitions` model of `ref-overlay`, beside `handleimpl`'s classes called directly.

The scope is three handles of two kinds and two sizes, and four things to import. After each call,
every live handle is mapped, and the blocks that are held are counted.
"""

from typing import Any, NamedTuple

from transitions import Machine

from handleimpl import Abort, Heap, InvalidArgumentException, NullPointerException, TensorInfo
from handleimpl.heap import LIVE

HANDLES = 3
KINDS = ("managed", "importable")
INFOS = {"small": TensorInfo("float32", (1,)), "large": TensorInfo("float32", (4,))}
GOOD = ("first", "second")
OFFERS = {
    "first": (0, "malloc"),
    "second": (32, "malloc"),
    "misaligned": (65, "malloc"),
    "foreign": (64, "dmabuf"),
}


class Call(NamedTuple):
    op: str
    handle: int | None = None
    argument: Any = None


class ModelHandle:
    state: str
    trigger: Any
    is_managed = False
    pool: int | None = None
    imported: str | None = None


_ALIVE = ["empty", "owning", "running", "offered"]
#: Binding a machine to a model is dear, so these serve all sequences.
_MODELS = [ModelHandle() for _ in range(HANDLES)]
Machine(
    _MODELS,
    states=[*_ALIVE, "destroyed"],
    initial="empty",
    auto_transitions=False,
    transitions=[
        {"trigger": "manage", "source": "empty", "dest": "running", "conditions": "is_managed"},
        {"trigger": "manage", "source": "empty", "dest": None},
        {"trigger": "allocate", "source": ["empty", "owning"], "dest": "owning"},
        {"trigger": "allocate", "source": "running", "dest": "offered"},
        {"trigger": "import_", "source": _ALIVE, "dest": None},
        {"trigger": "destroy", "source": _ALIVE, "dest": "destroyed"},
    ],
)


def is_allowed(op: str, state: str, is_managed: bool, acquired: bool) -> bool:
    if op == "manage":
        return state == "empty" and not (acquired and is_managed)
    return state != "destroyed" and not (op == "allocate" and state == "offered")


class Model:
    def __init__(self) -> None:
        self.handles: list[ModelHandle] = []
        self.on_offer: list[int] = []
        self.pools = 0
        self.acquired = False

    def call(self, op: str, number: int | None, argument: Any) -> object:
        if op == "new":
            made = _MODELS[len(self.handles)]
            made.state, made.pool, made.imported = "empty", None, None
            made.is_managed = argument[0] == "managed"
            self.handles.append(made)
        elif number is None:
            self.acquired = op == "acquire"
        elif op == "can_import":
            return argument in GOOD
        else:
            return self._trigger(op, self.handles[number], argument)
        return None

    def _trigger(self, op: str, handle: ModelHandle, offer: str) -> object:
        before = handle.state
        handle.trigger(op)
        if op == "import_":
            if offer != "foreign":
                handle.imported = offer if offer in GOOD else None
            return offer in GOOD
        if op == "manage" and handle.is_managed:
            handle.pool = self.on_offer.pop() if self.on_offer else self.pools
            self.pools += handle.pool == self.pools
        elif op == "allocate" and handle.pool is not None:
            self.on_offer.append(handle.pool)
        return InvalidArgumentException if op == "allocate" and before == "owning" else None

    def probe(self) -> list[object]:
        """What each handle shows, a block going by the first handle in it. Then the blocks held."""
        seen: list[object] = []
        first_in: dict[int | None, int] = {}
        held = self.pools * self.acquired
        for number, handle in enumerate(self.handles):
            state = handle.state
            held += state == "owning"
            if state == "destroyed":
                continue
            if handle.imported:
                seen.append(handle.imported)
            elif state == "empty":
                seen.append(NullPointerException)
            elif state == "owning":
                seen.append(number)
            else:
                seen.append(first_in.setdefault(handle.pool, number) if self.acquired else Abort)
        return [*seen, held]


class System:
    """Takes the classes that a built-in adapter names, but does not go through the adapter."""

    def __init__(self, adapter: Any) -> None:
        self._adapter, self._heap = adapter, Heap()

    def begin(self) -> None:
        self._heap.reset()
        self._manager = self._adapter.manager_class(self._heap)
        self._handles: list[Any] = []
        base = self._heap.lend(96)
        self._offers = {name: (base + at, source) for name, (at, source) in OFFERS.items()}
        self._names = {address: name for name, (address, _) in self._offers.items()}

    def call(self, op: str, number: int | None, argument: Any) -> object:
        if op == "new":
            info, importable = INFOS[argument[1]], argument[0] == "importable"
            self._handles.append(self._adapter.handle_class(info, self._manager, importable))
            return None
        subject = self._manager if number is None else self._handles[number]
        if op == "destroy" and number is not None:
            self._handles[number] = None
        try:
            return getattr(subject, op)(*self._offers.get(argument, ()))
        except InvalidArgumentException:
            return InvalidArgumentException

    def probe(self) -> list[object]:
        seen: list[object] = []
        first_at: dict[int, int] = {}
        for number, handle in enumerate(self._handles):
            if handle is None:
                continue
            try:
                address = handle.map()
            except (NullPointerException, Abort) as error:
                seen.append(type(error))
                continue
            if address in self._names:
                seen.append(self._names[address])
            else:
                block = self._heap.find(address)
                is_sound = block and block.state == LIVE and block.size >= handle.info.size
                seen.append(first_at.setdefault(address, number) if is_sound else "unsound")
        return [*seen, len(self._heap.leaks()), *self._heap.faults]


class Lockstep:
    """One sequence."""

    def __init__(self, system: System) -> None:
        system.begin()
        self.model, self._system = Model(), system
        self.calls: list[Call] = []

    def step(self, call: Call) -> None:
        self.calls.append(call)
        model, system = self.model, self._system
        if model.call(*call) != system.call(*call) or model.probe() != system.probe():
            raise Disagreement(self.calls)


class Disagreement(Exception):
    pass
