"""What the factory says about the handles that it makes."""

from typing import NamedTuple

from handlespec.core.context import Context
from handlespec.core.outcomes import FALSE, TRUE
from handlespec.core.table import ABSENT, ALIVE, Row, Table, guard
from handlespec.families.handle.parts import MALLOC_FLAG


class Factory(NamedTuple):
    state: str = "ready"


@guard
def in_every_release(ctx: Context) -> bool:
    return ctx["name"] in ("subtensors", "map-unmap")


@guard
def map_unmap(ctx: Context) -> bool:
    return bool(ctx["name"] == "map-unmap")


FACTORY = Table(
    "factory",
    "factory",
    Factory(),
    ("ready",),
    (
        Row("flags", "factory_flags", ALIVE, gives=str(MALLOC_FLAG)),
        Row("maps", "capability", ALIVE, (in_every_release, map_unmap), gives=TRUE),
        Row("no-subtensors", "capability", ALIVE, (in_every_release, ~map_unmap), gives=FALSE),
        Row("later-capability", "capability", ALIVE, ~in_every_release, status=ABSENT),
    ),
)
