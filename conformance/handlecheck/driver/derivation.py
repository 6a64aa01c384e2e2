"""From the declaration of an operation to the steps that make its calls.

A request is compiled once into a step, which makes the call and returns the reply. Steps outlive
traces, so they look objects up by name each time that they run.
"""

import keyword
from collections.abc import Callable
from functools import partial
from typing import Any

from handlespec.core.calls import CHANGE, READ, WRITE, Op, Param

from . import replies
from .adapter import Unsupported
from .replies import Step
from .requests import Arguments
lazy from .world import World

Probe = str
"""In place of a step: the name of an object to `map`. The loop does that by itself, for speed."""
Render = Callable[[Any], str]
Method = Callable[..., Any]


def method_name(operation: str) -> str:
    return f"{operation}_" if keyword.iskeyword(operation) else operation


def names_a_manager(param: Param) -> bool:
    return param.name == "manager" and param.type.needs(param.default) == "managers"


class Derivation:
    """Compiles the calls of one operation. `method` and `render` replace the derived ones."""

    def __init__(
        self,
        world: World[Any],
        op: Op,
        method: Method | None = None,
        render: Render | None = None,
    ) -> None:
        self._world, self._op = world, op
        self._method: Method = method or getattr(world.adapter, method_name(op.name))
        self._passed = world.passed(op)
        self._keys = [param.name for param in self._passed]
        self._subject = next((p.name for p in self._passed if p.type.kind == "name"), "")
        self._made = next((param.name for param in op.params if param.makes), "")
        self._has_managers = any(map(names_a_manager, op.params))
        self._moves_bytes = op.effect in (READ, WRITE)
        self._render = render or self._plain_render()
        self._renderer = None if render else self._choose_renderer()
        self._form = self._choose_form()

    def compile(self, arguments: Arguments) -> Step | Probe:
        method = self._method
        if self._has_managers and arguments["manager"]:
            if "managers" not in self._world.accepts:
                raise Unsupported
            method = partial(method, manager=arguments["manager"])
        render = self._renderer(arguments) if self._renderer else self._render
        step: Any = self._form(method, arguments, render)
        return self._then_checking_guards(step) if self._moves_bytes else step

    # The call. Its usual forms have steps of their own, which spares them a loop.

    def _choose_form(self) -> Callable[[Method, Arguments, Render], Step | Probe]:
        op, looked_up = self._op, [param.type.holds_names for param in self._passed]
        if not any(looked_up):
            return self._on_values
        if self._keys[0] != self._subject or self._passed[0].default is None or any(looked_up[2:]):
            return self._on_anything
        if any(looked_up[1:]):
            return self._on_two
        if op.name == "destroy":
            return self._destroying
        if op.name == "map" and op.result.kind == "address" and len(op.params) == 1:
            return lambda method, arguments, render: str(arguments[self._subject])
        return self._on_an_object

    def _on_values(self, method: Method, arguments: Arguments, render: Render) -> Step:
        values = [arguments[key] for key in self._keys]
        call = partial(method, *values)
        return lambda: render(call())

    def _on_an_object(self, method: Method, arguments: Arguments, render: Render) -> Step:
        objects, name = self._world.objects, arguments[self._subject]
        if len(self._keys) > 1:
            values = [arguments[key] for key in self._keys[1:]]
            return lambda: render(method(objects[name], *values)) if name in objects else "skipped"
        void = render is replies.nothing

        def step() -> str:
            if name not in objects:
                return "skipped"
            result = method(objects[name])
            return "ok" if result is None and void else render(result)

        return step

    def _on_two(self, method: Method, arguments: Arguments, render: Render) -> Step:
        objects, name = self._world.objects, arguments[self._subject]
        find = self._finder(self._passed[1], arguments)
        values = [arguments[key] for key in self._keys[2:]]
        if len(values) != 1:
            return lambda: (
                render(method(objects[name], find(), *values)) if name in objects else "skipped"
            )
        value = values[0]
        return lambda: (
            render(method(objects[name], find(), value)) if name in objects else "skipped"
        )

    def _on_anything(self, method: Method, arguments: Arguments, render: Render) -> Step:
        finders = [self._finder(param, arguments) for param in self._passed]
        return lambda: render(method(*[find() for find in finders]))

    def _destroying(self, method: Method, arguments: Arguments, render: Render) -> Step:
        objects, name = self._world.objects, arguments[self._subject]
        if len(self._keys) == 1 and render is replies.nothing:
            destroy = self._world.destroy
            return lambda: destroy(name, objects.pop(name)) if name in objects else "skipped"
        values = [arguments[key] for key in self._keys[1:]]
        return lambda: render(method(objects.pop(name), *values)) if name in objects else "skipped"

    def _finder(self, param: Param, arguments: Arguments) -> Callable[[], Any]:
        """What gives the value of an argument in the current trace."""
        world, value, type_ = self._world, arguments[param.name], param.type
        if type_.kind == "address":
            as_descriptor = str(arguments.get("source")).startswith("dmabuf")
            return world.caller.locator(str(value or "null"), as_descriptor)
        if value is None or not type_.holds_names:
            return lambda: value
        if not type_.item:
            return partial(world.get, value)
        if type_.item.kind == "name":
            return partial(world.get_all, value)
        locators = [world.caller.locator(text) for text in value]
        return lambda: [locate() for locate in locators]

    def _then_checking_guards(self, step: Step) -> Step:
        check_guards = self._world.heap.check_guards

        def checked() -> str:
            try:
                return step()
            finally:
                check_guards(True)

        return checked

    # The reply.

    def _plain_render(self) -> Render:
        renders = {**replies.RENDERS, "name": self._world.name_of, "names": self._world.names_of}
        return renders.get(self._op.result.kind) or partial(replies.text, self._op.gives)

    def _choose_renderer(self) -> Callable[[Arguments], Render] | None:
        """For results whose rendering depends on the arguments of the call."""
        op = self._op
        if self._made and op.result.kind in ("made", "made_or_null"):
            return self._keeping
        if op.result.kind == "address":
            return self._locating
        if self._subject and op.effect is CHANGE and "shape" in self._keys:
            return self._reshaping
        return None

    def _keeping(self, arguments: Arguments) -> Render:
        world, name, source = self._world, arguments[self._made], arguments.get(self._subject, "")
        or_null = self._op.result.kind == "made_or_null"
        if not (source or or_null):
            return partial(world.keep, name, world.need_in(arguments, ""))

        def keep(result: object) -> str:
            if result is None and or_null:
                return "null"
            return world.keep(name, world.need_in(arguments, source), result)

        return keep

    def _locating(self, arguments: Arguments) -> Render:
        world, name = self._world, arguments.get(self._subject, "")
        return lambda result: world.addresses.reply(result, world.need_in({}, name), name)

    def _reshaping(self, arguments: Arguments) -> Render:
        world, name = self._world, arguments[self._subject]

        def reshape(result: object) -> str:
            reply = self._render(result)
            if reply not in ("error", "false"):
                world.needs[name] = world.need_in(arguments, name)
            return reply

        return reshape
