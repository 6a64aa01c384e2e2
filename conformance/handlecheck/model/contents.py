"""The bytes that memory should hold."""

import re

from handlespec import Address
from handlespec.core.outcomes import Read

_PAGE = 1 << 13
_KNOWN = re.compile(r"[^?]")


def _pages(start: int, length: int) -> list[tuple[int, int, int]]:
    """A range of hex digits as (page, first digit, end digit)."""
    if start + length <= _PAGE:
        return [(0, start, start + length)]
    pages = range(start // _PAGE, (start + length - 1) // _PAGE + 1)
    return [(n, max(start - n * _PAGE, 0), min(start + length - n * _PAGE, _PAGE)) for n in pages]


class Contents:
    """Kept as pages of hex digits, so that a huge tensor costs only what is written of it."""

    def __init__(self) -> None:
        self.blocks: dict[str, dict[int, str]] = {}

    def write(self, address: Address, data: bytes) -> None:
        pages, digits, done = self.blocks.setdefault(address.base, {}), data.hex(), 0
        for page, start, end in _pages(2 * address.offset, len(digits)):
            old, new = pages.get(page, ""), digits[done : done + end - start]
            pages[page] = old[:start].ljust(start, "?") + new + old[end:]
            done += end - start

    def forget(self, block: str) -> None:
        self.blocks.pop(block, None)

    def read(self, read: Read) -> str:
        (block, offset), size, zeroed = read
        digits = "??" * size
        if pages := self.blocks.get(block):
            spans = _pages(2 * offset, 2 * size)
            digits = "".join([pages.get(n, "")[a:b].ljust(b - a, "?") for n, a, b in spans])
        return digits.replace("?", "0") if zeroed else digits


def bytes_agree(one: str, other: str) -> bool:
    """`??` matches any byte, on either side."""
    if one == other:
        return True
    if len(one) != len(other) or not (_is_bytes(one) and _is_bytes(other)):
        return False
    masked, whole = (one, other) if "?" in one else (other, one)
    if "?" in whole:
        return all(a == b or a == "?" or b == "?" for a, b in zip(one, other, strict=True))
    end = 0
    while end >= 0 and (known := _KNOWN.search(masked, end)):
        end = masked.find("?", start := known.start())
        if not whole.startswith(masked[start:end] if end >= 0 else masked[start:], start):
            return False
    return True


def _is_bytes(text: str) -> bool:
    return not text.encode().translate(None, b"0123456789abcdef?")
