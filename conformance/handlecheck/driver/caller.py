"""The caller's side of a trace: its buffers, the addresses that it names, and its own access."""

from collections import deque
from collections.abc import Callable

from handleimpl import Heap

from .addresses import Addresses
from .dmabuf import Dmabuf
from .failures import Failures
from .replies import Skipped, Step
from .requests import Arguments
from .transcript import Transcript


class WatchCalls(Exception):
    """In place of `ok`: from here on, the loop must look at what each call has done."""


class Caller:
    """Answers the operations that every family has, by its methods `on_OPERATION`."""

    def __init__(
        self, heap: Heap, addresses: Addresses, transcript: Transcript, failures: Failures
    ) -> None:
        self.buffers: dict[str, int] = {}
        self.dmabufs: dict[str, Dmabuf] = {}
        self.make_descriptor: Callable[[int], int] | None = None
        self.release: Callable[[int], None] = heap.drop
        """What `drop` does with the base of a buffer in host memory."""
        self._heap = heap
        self._addresses = addresses
        self._transcript = transcript
        self._failures = failures
        self._in_turn: deque[Dmabuf] = deque()

    def locator(self, text: str, as_descriptor: bool = False) -> Callable[[], int]:
        """What finds the address that the implementation is to be given in the current trace."""
        name, offset = _split(text)
        if name != "null" and not name.startswith("u"):
            locate, lent = self._locator(name, offset), self._addresses.lent

            def lend() -> int:
                lent.add(address := locate())
                return address

            return lend
        locate, dmabufs = self._locator(name, offset), self.dmabufs
        if as_descriptor:
            return lambda: dmabufs[name].pointer if name in dmabufs else locate()
        return locate

    def _locator(self, name: str, offset: int) -> Callable[[], int]:
        if name == "null" or name.startswith("@"):
            raw = 0 if name == "null" else int(name[1:], 16) + offset
            return lambda: raw
        find = self.buffers.get if name.startswith("u") else self._transcript.shown

        def locate() -> int:
            base = find(name)
            if base is None:
                raise Skipped
            return base + offset

        return locate

    def check_descriptors(self) -> None:
        """A few at a time, in turn. Each is checked again when it is closed."""
        for _ in range(min(len(self._in_turn), 4)):
            self._in_turn.rotate()
            self._check(self._in_turn[0])

    def close_descriptors(self) -> None:
        for dmabuf in self._in_turn:
            self._check(dmabuf)
            dmabuf.close()
        self._in_turn.clear()
        self.dmabufs.clear()
        self._addresses.has_dmabufs = False

    def _check(self, dmabuf: Dmabuf) -> None:
        if not dmabuf.is_intact():
            self._heap.faults.append("foreign-free")

    def on_buffer(self, arguments: Arguments) -> Step:
        name, size = arguments["buffer"], arguments["size"]
        if arguments["space"] == "dmabuf":
            return lambda: self._make_dmabuf(name, size)
        buffers, lend, failures = self.buffers, self._heap.lend, self._failures

        def step() -> str:
            if failures.armed:
                failures.make_room(size)
            buffers[name] = lend(size, name)
            return "ok"

        return step

    def _make_dmabuf(self, name: str, size: int) -> str:
        if not (self.make_descriptor and size):
            return "unsupported"
        self._failures.make_room(size)
        dmabuf = self.dmabufs[name] = Dmabuf(self.make_descriptor(size), size)
        self._in_turn.append(dmabuf)
        self.buffers[name] = dmabuf.base
        self._heap.note_allocation(dmabuf.base, size, lender=name)
        self._addresses.has_dmabufs = True
        raise WatchCalls

    def on_drop(self, arguments: Arguments) -> Step:
        name = arguments["buffer"]
        locate = self._locator(name, 0)

        def step() -> str:
            if name in self.dmabufs:
                self._check(self.dmabufs[name])
                self.dmabufs[name].close_descriptor()
                self._heap.drop(locate())
            else:
                self.release(locate())
            return "ok"

        return step

    def on_poke(self, arguments: Arguments) -> Step:
        name, offset = _split(arguments["address"])
        locate, span, data = self._locator(name, 0), self._addresses.span, arguments["data"]

        def step() -> str:
            span(locate(), offset, len(data))[:] = data
            return "ok"

        return step

    def on_peek(self, arguments: Arguments) -> Step:
        name, offset = _split(arguments["address"])
        locate, span, size = self._locator(name, 0), self._addresses.span, arguments["size"]
        return lambda: span(locate(), offset, size).hex() or "ok"

    def on_inspect(self, arguments: Arguments) -> Step:
        locate = self._locator(*_split(arguments["address"]))
        return lambda: self._addresses.inspect(locate())

    def on_fail(self, arguments: Arguments) -> Step:
        def step() -> str:
            self._failures.arm(arguments["size"], arguments["nth"])
            raise WatchCalls

        return step


def _split(address: str) -> tuple[str, int]:
    name, sign, distance = address.partition("+" if "+" in address else "-")
    return name, int(sign + distance or 0)
