"""A memory group on an on-demand manager with blob lifetimes and one pool."""

from abc import ABC, abstractmethod

from ..errors import Abort, ComputeError, Segfault
from ..memory import Memory
from .regions import Region
from .tensors import Tensor


class Blob[Target]:
    """A piece of the pool-to-be, and the lifetimes that take turns in it."""

    def __init__(self) -> None:
        self.size = 0
        self.alignment = 0
        self.lifetimes: list[Lifetime[Target]] = []

    def grow(self, size: int, alignment: int) -> None:
        self.size = max(self.size, size)
        self.alignment = max(self.alignment, alignment)


class Lifetime[Target]:
    target: Target
    """What gets the blob's memory. It is named when the lifetime ends."""

    def __init__(self, blob: Blob[Target]) -> None:
        self.blob = blob
        self.running = True


class MemoryGroup[Target](ABC):
    """Plans which tensors share memory, and hands it out between `acquire` and `release`."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.lifetimes: dict[Tensor | None, Lifetime[Target]] = {}
        self.running = 0
        self.returned: list[Blob[Target]] = []
        self.plan: list[Blob[Target]] = []
        self.table: dict[Target, int] = {}
        self.pool: list[Region] | None = None
        self.acquired = False

    @abstractmethod
    def make_region(self, blob: Blob[Target]) -> Region:
        """The pool's memory for a planned blob."""

    @abstractmethod
    def serve(self, target: Target, region: Region | None) -> None:
        """Give a listed target its blob's memory, or with None take it away."""

    def require(self, condition: object, message: str) -> None:
        """`ARM_COMPUTE_ERROR_ON`, which a release build leaves out."""
        if not condition:
            raise ComputeError(message)

    def manage(self, tensor: Tensor) -> None:
        """Make the tensor a member and start its lifetime, which its `allocate` ends."""
        tensor.join(self)
        self.require(tensor not in self.lifetimes, "the tensor is in this round already")
        lifetime = self.lifetimes[tensor] = Lifetime(self.pick_blob())
        lifetime.blob.lifetimes.append(lifetime)
        self.running += 1

    def pick_blob(self) -> Blob[Target]:
        """The blob that was returned last, whatever its size."""
        return self.returned.pop() if self.returned else Blob()

    def finalize_memory(
        self, identity: Tensor | None, target: Target, size: int, alignment: int
    ) -> None:
        """End a lifetime. A member's `allocate` calls this."""
        self.require(identity in self.lifetimes, "this round has no such lifetime")
        lifetime = self.lifetimes[identity]
        lifetime.target = target
        self.require(lifetime.running, "the lifetime has ended already")
        lifetime.running = False
        lifetime.blob.grow(size, alignment)
        self.returned.append(lifetime.blob)
        self.running -= 1
        if not self.running:
            self.close_round()

    def close_round(self) -> None:
        self.returned.reverse()  # among equals, the one nearer the top comes first
        for index, blob in enumerate(sorted(self.returned, key=lambda each: -each.size)):
            if index == len(self.plan):
                self.plan.append(Blob())
            self.plan[index].grow(blob.size, blob.alignment)
            for lifetime in blob.lifetimes:
                self.table[lifetime.target] = index
        self.returned.clear()
        self.lifetimes.clear()

    def populate(self) -> None:
        """Make the pool, with the sizes that are planned now."""
        self.require(not self.running, "a lifetime is still running")
        self.require(self.pool is None, "the pool exists already")
        self.pool = []
        try:
            for blob in self.plan:
                self.pool.append(self.make_region(blob))
        except MemoryError:
            self.clear_pool()
            raise

    def clear_pool(self) -> None:
        for region in self.pool or ():
            region.destroy()
        self.pool = None

    def acquire(self) -> None:
        if not self.table:
            return
        self.require(self.pool is not None, "the manager has not been populated")
        if self.acquired:
            raise Abort("the only pool is taken, so the C++ would wait for ever")
        self.acquired = True
        pool = self.pool or []
        for target, index in self.table.items():
            if index >= len(pool):
                raise Segfault("the pool was made before this blob was planned")
            self.serve(target, pool[index])

    def release(self) -> None:
        if self.acquired:
            self.acquired = False
            for target in self.table:
                self.serve(target, None)

    def destroy(self) -> None:
        """The manager's destructor, which frees the pool."""
        self.clear_pool()


class MemoryGroup1805(MemoryGroup[Region]):
    """`acl-18.05`: one round only, and addresses are written into the members' regions."""

    def manage(self, tensor: Tensor) -> None:
        if not self.table:
            super().manage(tensor)

    def finalize_memory(
        self, identity: Tensor | None, target: Region, size: int, alignment: int
    ) -> None:
        if self.table:
            self.require(target in self.table, "the region has no place in the pool")
        else:
            super().finalize_memory(identity, target, size, alignment)

    def make_region(self, blob: Blob[Region]) -> Region:
        address = self.memory.allocate(blob.size)
        return Region(address, lambda: self.memory.free(address))

    def serve(self, target: Region, region: Region | None) -> None:
        target.set_buffer(region.address if region else 0)


class MemoryGroup2311(MemoryGroup[Tensor]):
    """`acl-23.11`: rounds overlay each other, and members borrow the pool's regions."""

    def make_region(self, blob: Blob[Tensor]) -> Region:
        return Region.allocate(self.memory, blob.size, blob.alignment)

    def serve(self, target: Tensor, region: Region | None) -> None:
        if target.destroyed:
            raise Segfault("a member has been destroyed")
        target.set_region(region, owned=False)


class MemoryGroup2411(MemoryGroup2311):
    """`acl-24.11`: `acquire` makes a pool if there is none, and the next `release` frees it."""

    def __init__(self, memory: Memory) -> None:
        super().__init__(memory)
        self.made_own_pool = False

    def acquire(self) -> None:
        if self.table and self.pool is None:
            self.populate()
            self.made_own_pool = True
        super().acquire()

    def release(self) -> None:
        super().release()
        if self.made_own_pool:
            self.made_own_pool = False
            self.clear_pool()
