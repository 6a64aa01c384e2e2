"""A tensor handle that meets ref-overlay. Edit it, or put your own in its place."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass


class NoMemory(Exception):
    """The handle has nothing to map."""


class AlreadyAllocated(Exception):
    """The handle has storage of its own already."""


@dataclass
class Pool:
    size: int = 0
    address: int = 0


class MyManager:
    """Lets tensors whose lifetimes do not overlap share a pool."""

    def __init__(self, malloc: Callable[[int], int], free: Callable[[int], None]) -> None:
        self.malloc = malloc
        self.free = free
        self.pools: list[Pool] = []
        self.reusable: list[Pool] = []

    def take_pool(self, size: int) -> Pool:
        if not self.reusable:
            self.pools.append(Pool())
            self.reusable.append(self.pools[-1])
        pool = self.reusable.pop()
        assert not pool.address, "an acquired pool cannot grow"
        pool.size = max(pool.size, size)
        return pool

    def acquire(self) -> None:
        for pool in self.pools:
            assert not pool.address, "acquired twice"
            pool.address = self.malloc(pool.size)

    def release(self) -> None:
        assert all(pool.address for pool in self.pools), "released without being acquired"
        self.close()

    def close(self) -> None:
        for pool in self.pools:
            self.free(pool.address)
            pool.address = 0


class MyHandle:
    """Shows the first that it has of an imported buffer, its own storage and its pool."""

    def __init__(self, size: int, alignment: int, manager: MyManager, pooled: bool) -> None:
        self.size = size
        self.alignment = alignment
        self.manager = manager
        self.pooled = pooled
        self.pool: Pool | None = None
        self.storage = 0
        self.imported = 0

    def manage(self) -> None:
        assert not self.pool and not self.storage, "too late to manage"
        if self.pooled:
            self.pool = self.manager.take_pool(self.size)

    def allocate(self) -> None:
        if self.storage:
            raise AlreadyAllocated
        if self.pool:
            self.manager.reusable.append(self.pool)
        else:
            self.storage = self.manager.malloc(self.size)

    def map(self) -> int:
        if self.imported or self.storage:
            return self.imported or self.storage
        if not self.pool:
            raise NoMemory
        assert self.pool.address, "the pool has not been acquired"
        return self.pool.address

    def can_import(self, address: int, source: str) -> bool:
        return source == "malloc" and address % self.alignment == 0

    def import_memory(self, address: int, source: str) -> bool:
        accepted = self.can_import(address, source)
        if source == "malloc":  # a misaligned address also removes the import before it
            self.imported = address if accepted else 0
        return accepted

    def write(self, data: bytes) -> None:
        ctypes.memmove(self.map(), data, self.size)

    def read(self) -> bytes:
        return ctypes.string_at(self.map(), self.size)

    def close(self) -> None:
        self.manager.free(self.storage)
