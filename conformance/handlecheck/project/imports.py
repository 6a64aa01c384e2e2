"""Serves a Python adapter from the working tree, with the project's modules from a revision.

    python -m handlecheck.project.imports TARGET ROOT SOURCE [ADAPTER_PATH...]

The path alone would not do: the adapter's own folder comes first on it, and an editable install
leads to the working tree whatever it holds.
"""

import sys
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from handlecheck.driver import LoadError, load
from handlecheck.driver.__main__ import main


class RevisionFinder(MetaPathFinder):
    def __init__(self, target: str, root: Path, source: Path, adapter: Sequence[Path]) -> None:
        self._root, self._source = root, source
        self._adapter_module = target.removeprefix("python:").rpartition(":")[0]
        #: Within the working tree, but not the implementation.
        kept = [source, Path(sys.prefix).resolve(), *adapter]
        self._kept = [path for path in kept if not root.is_relative_to(path)]
        self._others = list(sys.meta_path)
        self.found_any = False

    def _moved(self, path: str) -> str:
        """The same place in the revision, if it is part of the working tree's implementation."""
        real = Path(path).resolve()
        if not real.is_relative_to(self._root) or any(map(real.is_relative_to, self._kept)):
            return path
        return str(self._source / real.relative_to(self._root))

    def _restored(self, path: str) -> str:
        if not Path(path).is_relative_to(self._source):
            return path
        return str(self._root / Path(path).relative_to(self._source))

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] == "handlecheck":
            return None
        today = None if path is None else list(map(self._restored, path))
        usual = next(filter(None, (other.find_spec(name, today) for other in self._others)), None)
        folders = list(sys.path if path is None else path)
        if usual and usual.has_location and usual.origin:
            if name == self._adapter_module or self._moved(usual.origin) == usual.origin:
                return usual
            file = Path(usual.origin)
            folders.append(str(file.parents[1 if usual.submodule_search_locations else 0]))
        elif usual and usual.origin:
            return usual  # It is built in.
        spec = PathFinder.find_spec(name, list(map(self._moved, folders)))
        if spec and spec.origin:
            self.found_any |= Path(spec.origin).is_relative_to(self._source)
        elif usual and usual.origin:
            raise ModuleNotFoundError(
                f"the revision has no module {name!r}; if {usual.origin} is part of the adapter, "
                "list it as `adapter` in handlecheck.toml",
                name=name,
            )
        return spec


def serve(target: str, *paths: str) -> int:
    root, source, *adapter = (Path(path).resolve() for path in paths)
    sys.meta_path.insert(0, finder := RevisionFinder(target, root, source, adapter))
    try:
        load(target)
        if not finder.found_any:
            raise LoadError(
                f"{target} imports no module from {root}, so every revision would be the same. "
                "Keep the implementation in a module of its own, or give a `build` command"
            )
    except LoadError as error:
        print(error, file=sys.stderr)
        return 2
    return main([target])


if __name__ == "__main__":
    sys.exit(serve(*sys.argv[1:]))
