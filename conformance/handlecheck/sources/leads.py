"""What the search has yet to follow up at each comparison in the target."""

from bisect import insort
from collections import Counter, defaultdict
from operator import itemgetter


class Leads[Lead]:
    """The comparisons take turns, since many lead nowhere."""

    def __init__(self) -> None:
        #: The cheapest first.
        self._waiting: defaultdict[int, list[tuple[float, Lead]]] = defaultdict(list)
        self._spent: Counter[int] = Counter()

    def add(self, comparison: int, cost: float, lead: Lead) -> None:
        insort(self._waiting[comparison], (cost, lead), key=itemgetter(0))

    def drop(self, comparison: int) -> None:
        self._waiting.pop(comparison, None)

    def take(self, most_cost: float) -> Lead | None:
        turns = [
            (self._spent[comparison] + leads[0][0] / 8, comparison)
            for comparison, leads in self._waiting.items()
            if leads and leads[0][0] <= most_cost
        ]
        if not turns:
            return None
        _, comparison = min(turns)
        cost, lead = self._waiting[comparison].pop(0)
        self._spent[comparison] += int(cost)
        return lead
