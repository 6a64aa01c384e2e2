"""Whether what a monitor makes of a call is worth remembering."""

from collections.abc import Hashable

from handlespec.core.calls import Call
from handlespec.core.world import Memo, Readable

#: A call or an outcome that is longer than this seldom comes again.
_LONGEST = 400
_TIMES_BEFORE_REMEMBERED = 2


class Familiarity:
    """Remembering costs more than a monitor does, and most calls find their object so only once."""

    def __init__(self) -> None:
        self._met: dict[Hashable, int] = {}

    def meet(self, world: Readable, call: Call, outcome: str = "") -> bool:
        if len(call.text) + len(outcome) > _LONGEST:
            return False
        subject = call.address.base if call.address and not call.names else call.subject
        digest = hash((call.text, outcome, world.get(subject)))
        if (times := self._met.get(digest, 0)) == _TIMES_BEFORE_REMEMBERED:
            return True
        if len(self._met) > Memo.CAPACITY:
            self._met.clear()
        self._met[digest] = times + 1
        return False
