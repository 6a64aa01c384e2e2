"""Arm NN's pooling memory managers."""

from .errors import Abort, RuntimeException
from .memory import Memory


class Pool:
    """Room that tensors take in turn. It has an address only while it is acquired."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.address = 0


class MemoryManager:
    """`RefMemoryManager` up to the overlay commit. `assertions=False` is a release build."""

    def __init__(self, memory: Memory, assertions: bool = True) -> None:
        self.memory = memory
        self.assertions = assertions
        self.pools: list[Pool] = []
        self.on_offer: list[Pool] = []

    def misuse(self, message: str) -> None:
        """React to a broken precondition, of the manager or of one of its handles."""
        if self.assertions:
            raise Abort(message)

    def manage(self, size: int) -> Pool:
        """Begin a lifetime in the pool that was offered last, or in a new one."""
        if self.on_offer:
            pool = self.on_offer.pop()
            self.reserve(pool, size)
        else:
            pool = Pool(size)
            self.pools.append(pool)
        return pool

    def reserve(self, pool: Pool, size: int) -> None:
        """Make a pool large enough for one more tensor."""
        if pool.address:
            self.misuse("an acquired pool cannot grow")
        if size > pool.size:
            pool.size = size

    def allocate(self, pool: Pool) -> None:
        """End a lifetime: later tensors may share the pool."""
        self.on_offer.append(pool)

    def pointer(self, pool: Pool) -> int:
        """Where a pool's bytes are."""
        if not pool.address:
            self.misuse("the pool has not been acquired")
        return pool.address

    def acquire(self) -> None:
        """Give every pool a block, newest first."""
        for pool in reversed(self.pools):
            self.acquire_pool(pool)

    def release(self) -> None:
        """Free every pool's block, newest first."""
        for pool in reversed(self.pools):
            self.release_pool(pool)

    def acquire_pool(self, pool: Pool) -> None:
        if pool.address:
            self.misuse("the pool is acquired already")
        pool.address = self.memory.allocate(pool.size)

    def release_pool(self, pool: Pool) -> None:
        if not pool.address:
            self.misuse("the pool to release has not been acquired")
        self.memory.free(pool.address)
        pool.address = 0

    def destroy(self) -> None:
        """The destructor: free the blocks that pools still have."""
        for pool in reversed(self.pools):
            if pool.address:
                self.release_pool(pool)


class Ref24MemoryManager(MemoryManager):
    """`RefMemoryManager` of 2024, which throws in every build."""

    def misuse(self, message: str) -> None:
        raise RuntimeException(message)


class SampleMemoryManager(MemoryManager):
    """The sample backend's manager, which checks nothing."""

    def misuse(self, message: str) -> None:
        pass
