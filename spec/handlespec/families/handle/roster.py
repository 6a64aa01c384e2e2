"""What a caller knows of its handles from its own calls, and the calls that change that."""

from handlespec.core.boundaries import Tensor
from handlespec.core.palette import Palette


class Roster:
    """It may be wrong about a call that a specification does not allow, which is passed over."""

    def __init__(self, palette: Palette, crowd: int) -> None:
        """At most `crowd` handles live at once."""
        self._palette, self.crowd = palette, crowd
        #: Of every handle so far.
        self.tensors: dict[str, Tensor] = {}
        #: Oldest first.
        self.alive: list[str] = []
        self.pooled: set[str] = set()
        #: The pooled handles whose lifetimes `allocate` has not yet ended.
        self.unfinished: list[str] = []
        self.is_running = False

    def running(self, wanted: bool) -> list[str]:
        was, self.is_running = self.is_running, wanted
        return [] if was == wanted else ["acquire" if wanted else "release"]

    def new(self, tensor: Tensor, kind: str) -> list[str]:
        """If there is no room, another goes, but not the oldest."""
        is_full = len(self.alive) >= self.crowd
        calls = self.destroy(self._palette.one(self.alive[1:])) if is_full else []
        self.alive.append(name := f"h{len(self.tensors)}")
        self.tensors[name] = tensor
        return [*calls, f"new {name} {tensor} kind={kind}"]

    def manage(self, name: str) -> list[str]:
        self.unfinished.append(name)
        self.pooled.add(name)
        return [*self.running(False), f"manage {name}"]

    def allocate(self, name: str) -> list[str]:
        if name in self.unfinished:
            self.unfinished.remove(name)
        return [f"allocate {name}"]

    def destroy(self, name: str) -> list[str]:
        """Most give their pool back first, since each new pool makes every run dearer."""
        self.alive.remove(name)
        ending = self.allocate(name) if name in self.unfinished else []
        return [*ending[: self._palette.chance(0.6)], f"destroy {name}"]
