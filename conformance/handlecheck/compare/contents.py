"""The bytes that memory should hold."""

from collections.abc import Iterator

from handlespec import Address
from handlespec.core.outcomes import Read

_PAGE = 1 << 13


def _pages(start: int, length: int) -> Iterator[tuple[int, int, int]]:
    """A range of hex digits as (page, first digit, end digit)."""
    for page in range(start // _PAGE, (start + length - 1) // _PAGE + 1):
        yield page, max(start - page * _PAGE, 0), min(start + length - page * _PAGE, _PAGE)


class Contents:
    """Kept as pages of hex digits, so that a huge tensor costs only what is written of it."""

    def __init__(self) -> None:
        self._blocks: dict[str, dict[int, str]] = {}

    def forget(self, block: str) -> None:
        self._blocks.pop(block, None)

    def write(self, address: Address, data: bytes) -> None:
        pages, digits, done = self._blocks.setdefault(address.base, {}), data.hex(), 0
        for page, start, end in _pages(2 * address.offset, len(digits)):
            old, new = pages.get(page, ""), digits[done : done + end - start]
            pages[page] = old[:start].ljust(start, "?") + new + old[end:]
            done += end - start

    def read(self, read: Read) -> str:
        pages = self._blocks.get(read.address.base, {})
        spans = _pages(2 * read.address.offset, 2 * read.size)
        digits = "".join([pages.get(n, "")[a:b].ljust(b - a, "?") for n, a, b in spans])
        return digits.replace("?", "0") if read.zeroed else digits


def bytes_agree(one: str, other: str) -> bool:
    """`??` matches any byte, on either side."""
    if one == other:
        return True
    if len(one) != len(other) or one.strip("0123456789abcdef?") or other.strip("0123456789abcdef?"):
        return False
    if not one.strip("?") or not other.strip("?"):
        return True
    return all(a == b or a == "?" or b == "?" for a, b in zip(one, other, strict=True))
