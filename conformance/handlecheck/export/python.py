"""`export --to pytest`: a file that speaks the line protocol by itself, so it serves any family."""

import json
import re
from collections.abc import Iterator

from handlecheck.export.plan import Case, Check
from handlecheck.export.rendering import fill
from handlespec.core.outcomes import CLEAN, LEAK


def as_pytest(cases: list[Case], target: str) -> str:
    tests: dict[str, str] = {}
    for case in cases:
        name = "test_" + re.sub(r"[^a-z0-9]+", "_", case.name.lower()).strip("_")[:70]
        while name in tests:
            name += f"_{len(tests)}"
        tests[name] = "\n".join(_test(name, case))
    return fill("pytest.py", target=_literal(target), body="\n\n\n".join(tests.values()))


def _literal(text: str) -> str:
    return json.dumps(text) if text.isascii() else ascii(text)


def _test(name: str, case: Case) -> Iterator[str]:
    if case.checks[-1].due == CLEAN:
        yield "@twice_if_it_leaks"
    yield f"def {name}(impl):"
    yield f"    {_literal(case.name)}"
    for check in case.checks:
        if check.note:
            yield f"    # {check.note[0].upper()}{check.note[1:]}"
        yield from (f"    {line}" for line in _statements(check))
    if any(check.shows_only_on_the_heap for check in case.checks):
        yield "    if not impl.sees_heap:"
        yield '        pytest.skip("only a driver that observes the heap can see this fault")'


def _statements(check: Check) -> Iterator[str]:
    call, due = check.call, check.due
    request = f"impl({_literal(call.text)})"
    if check.argument:
        variable, offset = check.argument
        before, _, after = call.text.partition(f" {call.shown_block}")
        parts = [_literal(f"{before} "), f'f"@{{{variable}.address{_plus(offset)}:x}}"']
        if after:
            parts.append(_literal(after))
        request = f"impl({' + '.join(parts)})"
    if due is None:
        yield f"assert survived({request})"
    elif own := check.own_memory:
        me, pointer = own.span.variable, own.pointer
        marks = "".join(f", {_literal(mark)}" for mark in pointer.marks.split())
        yield f"{me} = own_memory({request}, {own.span.size}{marks})"
        if own.same_as:
            yield f"assert {me}.address == {own.same_as.base}.address{_plus(own.same_as.offset)}"
        yield from (f"assert disjoint({me}, {other.variable})" for other in own.clear_of)
        if pointer.freed and check.shows_only_on_the_heap:
            yield f'assert "freed" in {me}.marks or not impl.sees_heap'
    elif due == LEAK:
        yield f'assert {request} == ("leak" if impl.sees_heap else "clean")'
    elif re.fullmatch(r"[0-9a-f]*\?[0-9a-f?]*", due):
        yield f'assert re.fullmatch("{due.replace("?", ".")}", only_bytes({request}))'
    else:
        yield f"assert {request} == {_literal(due)}"


def _plus(offset: int) -> str:
    return f" {'-' if offset < 0 else '+'} {abs(offset)}" if offset else ""
