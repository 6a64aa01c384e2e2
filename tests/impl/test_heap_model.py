"""The heap beside a model of its ledger, through which Python targets are observed."""

import ctypes
import mmap
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from handleimpl import Heap, Segfault
from handleimpl.heap import FREED, LIVE
from handleimpl.memory import Buffer, Pin, address_of, malloc
from impl.machines import run

_KEPT_BYTES, _OVERHEAD = 8 << 20, 1 << 18
_RECENT_BLOCKS = 64
#: Reading this far past a block does no harm, as in C; reading that far does.
_NEAR, _FAR = 32, 128
_SIZES = st.sampled_from([0, 1, 8, 8, 8, 24, 100, 4096, 4097, 900_000])
_STRAY_BYTES = (0x00, 0xFF)
_PICK = st.integers(0, 255)
_OPTIONS = st.fixed_dictionaries(
    {}, optional={"alignment": st.sampled_from([0, 1, 16, 64, 4096]), "zeroed": st.booleans()}
)


@dataclass
class _Entry:
    base: int
    data: bytearray
    lent: bool
    state: int = LIVE
    guard_is_hit: bool = False

    @property
    def end(self) -> int:
        return self.base + len(self.data)


def _mapped(size: int) -> Buffer:
    return mmap.mmap(-1, size)


_with_blocks = precondition(lambda self: self.entries)


class HeapMachine(RuleBasedStateMachine):
    @initialize(source=st.sampled_from([malloc, _mapped]))
    def open(self, source: Callable[[int], Buffer]) -> None:
        self.taken: list[tuple[weakref.ref[Any], int]] = []
        self.entries: list[_Entry] = []
        self.faults: list[str] = []
        self.stale: list[int] = []
        taken = self.taken

        def watched(size: int) -> Buffer:
            taken.append((weakref.ref(buffer := source(size)), size))
            return buffer

        self.heap = Heap(watched)

    @rule(size=_SIZES, options=_OPTIONS)
    def allocate(self, size: int, options: dict[str, Any]) -> None:
        filling = b"\0" if options.get("zeroed") else b"\xa5"
        base = self.heap.allocate(size, **options)
        self._enter(_Entry(base, bytearray(filling * size), False), options.get("alignment", 0))

    @rule(count=st.sampled_from([_RECENT_BLOCKS - 1, 2 * _RECENT_BLOCKS]))
    def allocate_many(self, count: int) -> None:
        for _ in range(count):
            self.allocate(8, {})
        self.check_guards()

    @rule(size=_SIZES)
    def lend(self, size: int) -> None:
        self._enter(_Entry(self.heap.lend(size), bytearray(size), True), 256)

    @rule(size=st.sampled_from([-1, -1000, 1 << 62, 1 << 63, 1 << 70]))
    def ask_too_much(self, size: int) -> None:
        with pytest.raises(ValueError if size < 0 else MemoryError, match="cannot allocate"):
            Heap().allocate(size)

    @_with_blocks
    @rule(pick=_PICK, times=st.integers(1, 2))
    def give_back(self, pick: int, times: int) -> None:
        entry = self._entry(pick)
        for _ in range(times):
            (self.heap.drop if entry.lent else self.heap.free)(entry.base)
            if entry.state == FREED:
                self.faults.append("double-free")
            elif entry.guard_is_hit:
                self.faults.append("overrun")
            entry.state = FREED
            entry.data[:] = b"\xfd" * len(entry.data)

    @rule()
    def free_what_is_not_its_own(self) -> None:
        others = [entry.base + (not entry.lent) for entry in self._ends_of_ledger()] + self.stale
        for address in (0, *others):
            self.heap.free(address)
        self.faults += ["foreign-free"] * len(others)

    @_with_blocks
    @rule(pick=_PICK, start=st.integers(0, 9), data=st.binary(min_size=1, max_size=9))
    def write(self, pick: int, start: int, data: bytes) -> None:
        entry = self._entry(pick)
        start = min(start, len(entry.data))
        self.heap.write(entry.base + start, data)
        if start + len(data) > len(entry.data):
            self.faults.append("overrun")
        elif entry.state == FREED:
            self.faults.append("use-after-free")
        else:
            entry.data[start : start + len(data)] = data

    @_with_blocks
    @rule(pick=_PICK, before=st.booleans(), byte=st.sampled_from(_STRAY_BYTES), then=_PICK)
    def write_through_a_raw_pointer(self, pick: int, before: bool, byte: int, then: int) -> None:
        entry = self._entry(pick)
        ctypes.memset(entry.base - 1 if before else entry.end, byte, 1)
        entry.guard_is_hit = True
        if then % 3 == 1:
            self.give_back(pick, 1)
        elif then % 3 == 2:
            self.start_again(close=False)
            self.allocate(len(entry.data), {})
            self.check_guards()

    @rule()
    def check_guards(self) -> None:
        """As they are, and then with a stray byte in each in turn."""
        self._check_guards()
        for entry, byte in product(self._ends_of_ledger(), _STRAY_BYTES):
            for address in (entry.base - 1, entry.end):
                guard, was_hit = ctypes.c_ubyte.from_address(address), entry.guard_is_hit
                usual, guard.value, entry.guard_is_hit = guard.value, byte, True
                self._check_guards()
                guard.value, entry.guard_is_hit = usual, was_hit

    @rule(data=st.binary(min_size=1, max_size=24))
    def pin(self, data: bytes) -> None:
        buffer = bytearray(len(data))
        pin: Pin | None = self.heap.pin(buffer, len(data))
        base, end = address_of(buffer), address_of(buffer) + len(data)
        self.heap.write(base, data)
        assert buffer == data
        self._is_readable_only_near(base, end, data, near=0, far=1)
        del pin
        with pytest.raises(Segfault):
            self.heap.span(base, 1)

    @rule(close=st.booleans(), pry=st.booleans())
    def start_again(self, close: bool, pry: bool = False) -> None:
        held, generation = self._held(), self.heap.generation
        if close:
            with self.heap as same:
                assert same is self.heap
        else:
            self.heap.reset()
        assert self._held() <= (0 if close else _KEPT_BYTES + _OVERHEAD)
        assert self._held() == held or self.heap.generation != generation
        self.stale = [entry.base for entry in self._ends_of_ledger()]
        self.entries, self.faults = [], []
        if pry:
            self.free_what_is_not_its_own()

    @rule()
    def pass_what_is_kept(self) -> None:
        """Just under the limit, just over it, and then closed with blocks to spare."""
        for count, close in ((15, False), (17, False), (1, False), (0, True)):
            for _ in range(count):
                self.heap.allocate(_KEPT_BYTES // 16)
            self.start_again(close)

    @invariant()
    def ledger_agrees(self) -> None:
        heap, entries = self.heap, self.entries
        assert heap.faults == self.faults
        assert [(b.base, b.state) for b in heap.blocks] == [(e.base, e.state) for e in entries]
        held = [entry.base for entry in entries if entry.state == LIVE and not entry.lent]
        assert [block.base for block in heap.leaks()] == held
        assert not any(map(heap.find, (0, *self.stale)))
        for entry in self._ends_of_ledger():
            found = map(heap.find, (entry.base - 1, entry.base, entry.end, entry.end + 1))
            assert [each and each.base for each in found] == [None, entry.base, entry.base, None]
            self._is_readable_only_near(entry.base, entry.end, entry.data[:100], _NEAR, _FAR)

    def _check_guards(self) -> None:
        self.heap.check_guards()
        self.faults += ["overrun"] * any(each.guard_is_hit for each in self.entries)
        assert self.heap.faults == self.faults
        self.heap.check_guards(recent_only=True)
        recent = self.entries[-_RECENT_BLOCKS:]
        self.faults += ["overrun"] * any(each.guard_is_hit for each in recent)

    def _is_readable_only_near(
        self, base: int, end: int, first_bytes: Buffer, near: int, far: int
    ) -> None:
        span = self.heap.span
        for start in {base, min(base + 3, end), end - (end > base)}:
            due = first_bytes[start - base :]
            assert span(start, len(due)) == due
            assert len(span(start, end + near - start)) == end + near - start
        for start, stop in (
            (base - 1, end),
            *product({base, (base + end) // 2, end}, (end + far, end + 9 * far)),
        ):
            try:
                span(start, stop - start)
            except Segfault:
                continue
            raise AssertionError(f"bytes {start - base} to {stop - base} of {end - base} were read")

    def _enter(self, new: _Entry, alignment: int) -> None:
        step = max(alignment, 16)
        assert new.base % (2 * step) == step
        assert self.heap.span(new.base, len(new.data)).tobytes() == new.data
        assert not any(old.base <= new.end and new.base <= old.end for old in self.entries)
        self.entries.append(new)
        # Memory that went back may come again, at any distance from where it was.
        self.stale = [address for address in self.stale if not new.base <= address <= new.end]

    def _entry(self, pick: int) -> _Entry:
        choices = self._ends_of_ledger()
        return choices[pick % len(choices)]

    def _ends_of_ledger(self) -> list[_Entry]:
        """The oldest, the newest, and those on either side of being recent."""
        count = len(self.entries)
        places = {0, count - _RECENT_BLOCKS - 1, count - _RECENT_BLOCKS, count - 2, count - 1}
        return [self.entries[at] for at in sorted(places) if 0 <= at < count]

    def _held(self) -> int:
        return sum(size for buffer, size in self.taken if buffer() is not None)


def test_the_ledger_agrees_with_its_model():
    run(HeapMachine, examples=40)


def test_the_machine_notices_unchecked_guards(monkeypatch):
    monkeypatch.setattr(Heap, "check_guards", lambda self, recent_only=False: None)
    with pytest.raises(AssertionError):
        run(HeapMachine, examples=40)
