"""Loads a user's adapter, and says what is wrong with one that cannot work."""

import difflib
import importlib
import importlib.util
import inspect
import re
import sys
import traceback
from annotationlib import Format
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from handlespec import Family, Spec
from handlespec.core.values import ELEMENT_BYTES

from .adapter import Adapter
from .derivation import method_name
from .loading import WORLDS, LoadError, world_for
from .world import World

_WORD = re.compile(r"[!-~]+")


def load_adapter(place: str, name: str) -> Adapter:
    """An instance of the class `name` in the file or module `place`."""
    with _blaming(place):
        module = _import_file(Path(place)) if place.endswith(".py") else _import_module(place)
    found = getattr(module, name, None)
    if found is None:
        choices = [key for key, each in vars(module).items() if _is_users_adapter(each)]
        hint = f"choose from {', '.join(choices)}" if choices else "it defines no adapter"
        raise LoadError(f"{place}: no class {name!r}; {hint}")
    world = _world_for(found)
    if world is None:
        bases = ", ".join(each.base.__name__ for each in WORLDS)
        raise LoadError(
            f"{_where(found, place)}: {name} is not an adapter; subclass one of {bases}"
            " from handlecheck.driver, or for a family of your own Adapter, with spec or family set"
        )
    _check_settings(found, _where(found, place))
    _check_methods(found, world, place)
    with _blaming(_where(found, place)):
        adapter: Adapter = found()
    return adapter


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise LoadError(f"{path}: no such file")
    path = path.resolve()
    _search_first(path.parent)
    # Many users' files are called adapter.py, and none may displace a module that is loaded.
    name = f"_handlecheck_{path.stem.replace('.', '_')}_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _import_module(name: str) -> ModuleType:
    _search_first(Path.cwd())
    return importlib.import_module(name)


def _search_first(folder: Path) -> None:
    if sys.path[:1] != [str(folder)]:
        sys.path.insert(0, str(folder))
    importlib.invalidate_caches()


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    """Turn whatever the user's code raises into one message with its file and line."""
    try:
        yield
    except LoadError:
        raise
    except SyntaxError as error:
        raise LoadError(f"{error.filename}:{error.lineno}: SyntaxError: {error.msg}") from error
    except (Exception, SystemExit) as error:
        for frame in traceback.extract_tb(error.__traceback__):
            if frame.filename not in _OUR_FILES and not frame.filename.startswith("<"):
                place = f"{frame.filename}:{frame.lineno}"
        raise LoadError(f"{place}: {type(error).__name__}: {error}") from error


_OUR_FILES = (__file__, importlib.__file__, inspect.getfile(contextmanager))


def _world_for(found: object) -> type[World[Any]] | None:
    if not (isinstance(found, type) and issubclass(found, Adapter)):
        return None
    world = world_for(found)
    has_family = world.package or isinstance(found.family, Family) or isinstance(found.spec, Spec)
    return world if has_family else None


def _is_users_adapter(found: object) -> bool:
    world = _world_for(found)
    return world is not None and found is not world.base


def _where(definition: Any, otherwise: str) -> str:
    try:
        return f"{inspect.getfile(definition)}:{inspect.getsourcelines(definition)[1]}"
    except OSError, TypeError:
        return otherwise


def _check_settings(adapter: Any, where: str) -> None:
    def is_word(value: object) -> bool:
        return isinstance(value, str) and bool(_WORD.fullmatch(value))

    dtypes, names = adapter.dtypes, adapter.exception_names
    rules = {
        "spec must be None, a Spec or a name in ASCII without spaces": adapter.spec is None
        or isinstance(adapter.spec, Spec)
        or is_word(adapter.spec),
        "observes_heap must be True or False": isinstance(adapter.observes_heap, bool),
        "scalars must be True or False": isinstance(adapter.scalars, bool),
        "largest must be None or a number of bytes": adapter.largest is None
        or (type(adapter.largest) is int and adapter.largest > 0),
        f"dtypes must list some of {', '.join(ELEMENT_BYTES)}": isinstance(dtypes, list | tuple)
        and bool(dtypes)
        and all(is_word(dtype) and dtype in ELEMENT_BYTES for dtype in dtypes),
        "exception_names must be a dict from exception classes to names without spaces": isinstance(
            names, dict
        )
        and all(isinstance(kind, type) and is_word(name) for kind, name in names.items()),
    }
    for rule, holds in rules.items():
        if not holds:
            raise LoadError(f"{where}: {adapter.__name__}.{rule}")


def _check_methods(adapter: Any, world: type[World[Any]], place: str) -> None:
    where, base = _where(adapter, place), world.base
    family = world.family_of(adapter)
    if world.package and not family.includes(world.built_in_family()):
        raise LoadError(
            f"{where}: {adapter.__name__} subclasses {base.__name__}, but its specification or"
            f" family is of the {family.name} family"
        )
    known = _parameters_by_method(world, family)
    left_out = [name for name in known if getattr(adapter, name, None) is getattr(base, name, None)]
    method: Any
    for name, method in inspect.getmembers(adapter, inspect.isfunction):
        meant = difflib.get_close_matches(name, known, n=1, cutoff=0.85)
        if name[0] != "_" and meant and meant[0] in left_out and name not in known:
            raise LoadError(
                f"{_where(method, place)}: no operation {name!r}; did you mean {meant[0]!r}?"
                " Start a helper's name with an underscore"
            )
    for name, parameters in known.items():
        method = getattr(adapter, name, None)
        if name in world.required and (method is None or name in left_out):
            raise LoadError(
                f"{where}: {adapter.__name__} lacks {name};"
                f" required are {', '.join(world.required)}"
            )
        if name in left_out or method is None:
            continue
        keywords = {}
        if getattr(adapter, "managers", False) is True and name in ("new", "acquire", "release"):
            keywords = {"manager": 1}
        if not _takes(adapter, name, parameters, keywords):
            raise LoadError(
                f"{_where(method, where)}: {adapter.__name__}.{name} must be a method"
                f" {name}({', '.join([*parameters, *(f'{key}=0' for key in keywords)])})"
            )


def _parameters_by_method(world: type[World[Any]], family: Family) -> dict[str, list[str]]:
    """From the operations, unless the base class spells a method out."""
    known = {
        method_name(op.name): ["self", *(param.name for param in world.passed(op))]
        for op in family.own_ops
        if op.name not in world.own_operations
    }
    for name, method in inspect.getmembers(world.base, inspect.isfunction):
        if name[0] != "_":
            known[name] = list(inspect.signature(method).parameters)
    return known


def _takes(adapter: type, name: str, parameters: list[str], keywords: dict[str, int]) -> bool:
    method = getattr(adapter, name)
    if not inspect.isfunction(inspect.getattr_static(adapter, name)):
        return callable(method)
    try:
        # An annotation may name what is imported only for a type checker.
        inspect.signature(method, annotation_format=Format.STRING).bind(*parameters, **keywords)
    except TypeError:
        return False
    return True
