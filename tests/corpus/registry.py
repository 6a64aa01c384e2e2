"""The list of faults, each with the shortest trace that we know to show it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from handlespec import Spec, built_in
from handlespec.core.calls import Call

_FAMILIES = ("handles", "allocator", "auxiliary", "workmem")
_MODULES = (
    *("handles", "pools", "allocator", "groups", "auxiliary", "workmem", "memory", "native"),
    *(f"{folder}.{family}" for folder in ("ports", "refactorings") for family in _FAMILIES),
)
_DEEP = 6


@dataclass(frozen=True)
class Fault:
    name: str
    spec_name: str
    #: Calls between semicolons. `buffer`, `new` and the call that observes the fault all count.
    trace: str
    #: Gives the target's name, after compiling it if need be.
    target: Callable[[], str]
    in_python: bool = True

    @property
    def spec(self) -> Spec:
        return built_in(self.spec_name)

    @property
    def calls(self) -> list[Call]:
        return [self.spec.family.call(text.strip()) for text in self.trace.split(";")]

    @property
    def deep(self) -> bool:
        return len(self.calls) >= _DEEP


def fault(adapter: Any, trace: str) -> Callable[[type], type]:
    """Puts a class in the place of its base in a built-in adapter.

    The class's name then stands for the new adapter, so that a target can name it.
    """

    def break_adapter(broken: type) -> type:
        (slot,) = (
            name
            for name in dir(adapter)
            if name.endswith("_class") and issubclass(broken, getattr(adapter, name))
        )
        name, module = broken.__name__, broken.__module__
        entry = Fault(name, adapter.spec, trace, lambda: f"python:{module}:{name}")
        return type(name, (adapter,), {slot: broken, "__module__": module, "entry": entry})

    return break_adapter


@cache
def faults() -> dict[str, Fault]:
    modules = (import_module(f".{name}", __package__) for name in _MODULES)
    entries = (getattr(each, "entry", each) for module in modules for each in vars(module).values())
    return {entry.name: entry for entry in entries if isinstance(entry, Fault)}
