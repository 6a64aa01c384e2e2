"""The mutants of `handleimpl`, by cosmic-ray's operators and one more that drops a statement."""

import difflib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import parso
from cosmic_ray.ast import ast_nodes  # type: ignore[import-untyped]
from cosmic_ray.mutating import mutate_code  # type: ignore[import-untyped]
from cosmic_ray.plugins import get_operator, operator_names  # type: ignore[import-untyped]

import handleimpl

PACKAGE = Path(handleimpl.__file__).parent
#: The first two need to be told variables' names. `is` for `==` tests the interpreter's caches.
_LEFT_OUT = re.compile(r"Variable(Replacer|Inserter)|Operator_(Eq|NotEq|LtE?|GtE?)_Is")


class _DropStatement:
    """A forgotten line is a common slip, and cosmic-ray has no operator for it."""

    def mutation_positions(self, node: Any) -> Iterator[Any]:
        if node.type == "simple_stmt" and node.search_ancestor("funcdef"):
            first = node.children[0]
            if first.type != "string" and first.get_code(False) not in ("pass", "..."):
                yield node.start_pos, node.end_pos

    def mutate(self, node: Any, index: int) -> Any:
        prefix = node.get_first_leaf().prefix
        node.children[:-1] = [parso.python.tree.Keyword("pass", node.start_pos, prefix)]
        return node


@cache
def _operators() -> dict[str, Any]:
    names = sorted(name for name in operator_names() if not _LEFT_OUT.search(name))
    return {name: get_operator(name)() for name in names} | {"DropStatement": _DropStatement()}


class Mutant(NamedTuple):
    file: str
    #: The function or class round the change, or nothing at the top of a module.
    scope: str
    operator: str
    occurrence: int

    @property
    def place(self) -> str:
        return f"{self.file}:{self.scope}"

    def source(self) -> str:
        original = (PACKAGE / self.file).read_text()
        mutated: str = mutate_code(original, _operators()[self.operator], self.occurrence)
        return mutated

    def change(self) -> str:
        """The new line, or what was dropped. Unlike a line number, it outlasts edits nearby."""
        before, after = (PACKAGE / self.file).read_text().splitlines(), self.source().splitlines()
        edits = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
        _, old, old_end, new, new_end = next(edit for edit in edits if edit[0] != "equal")
        is_dropped = new == new_end or self.operator == "DropStatement"
        line = f"without: {next(filter(None, before[old:old_end]))}" if is_dropped else after[new]
        return " ".join(line.partition("  # ")[0].split())


def mutants() -> Iterator[Mutant]:
    for path in sorted(PACKAGE.rglob("*.py"), key=lambda path: (path.name == "heap.py", path)):
        file = path.relative_to(PACKAGE).as_posix()
        nodes = list(ast_nodes(parso.parse(path.read_text())))  # type: ignore[no-untyped-call]
        for name, operator in _operators().items():
            sites = (node for node in nodes for _ in operator.mutation_positions(node))
            for occurrence, node in enumerate(sites):
                if not _is_annotation(node):
                    yield Mutant(file, _scope(node), name, occurrence)


def _lineage(node: Any) -> Iterator[Any]:
    while node:
        yield node
        node = node.parent


def _is_annotation(node: Any) -> bool:
    for each in _lineage(node):
        before = each.parent and each.get_previous_sibling()
        if before == "->" or (before == ":" and each.parent.type in ("tfpdef", "annassign")):
            return True
    return False


def _scope(node: Any) -> str:
    if decorator := next((each for each in _lineage(node) if each.type == "decorator"), None):
        node = decorator.search_ancestor("decorated").children[-1]
    named = [each.name.value for each in _lineage(node) if each.type in ("funcdef", "classdef")]
    return ".".join(reversed(named))
