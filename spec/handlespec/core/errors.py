"""The one error that users see for bad input."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
lazy from difflib import get_close_matches


class InputError(Exception):
    """Something that a user wrote cannot be used. The message says what, and where."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Puts `place` before the message of an error."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def quoted(word: str) -> str:
    return repr(word if len(word) <= 40 else word[:37] + "...")


def unknown(what: str, word: str, choices: Iterable[str]) -> InputError:
    valid = list(choices)
    close = get_close_matches(word[:40], valid, n=1)
    hint = f"did you mean {close[0]!r}? " if close else ""
    return InputError(f"no {what} {quoted(word)}; {hint}choices: {', '.join(valid) or 'none'}")
