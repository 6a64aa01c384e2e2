"""`export --to pytest`: a file that speaks the line protocol by itself, so it serves any family."""

import json
import re
from collections.abc import Iterator

from handlecheck.export.addresses import OwnMemory
from handlecheck.export.checks import Check
from handlecheck.export.plan import Case
from handlecheck.export.rendering import fill
from handlespec.core.outcomes import CLEAN, LEAK, OUT_OF_MEMORY

#: A test that still leaks when it has been repeated for so many calls has found a leak.
_CALLS_TO_FILL_A_CACHE = 10_000


def as_pytest(cases: list[Case], target: str) -> str:
    tests: dict[str, str] = {}
    for case in cases:
        name = "test_" + re.sub(r"[^a-z0-9]+", "_", case.name.lower()).strip("_")[:70]
        while name in tests:
            name += f"_{len(tests)}"
        tests[name] = "\n".join(_test(name, case))
    longest = max(len(case.checks) for case in cases)
    runs = max(1, _CALLS_TO_FILL_A_CACHE // longest)
    body = "\n\n\n".join(tests.values())
    return fill("pytest.py", target=_literal(target), body=body, runs=runs)


def _literal(text: str) -> str:
    return json.dumps(text) if text.isascii() else ascii(text)


def _test(name: str, case: Case) -> Iterator[str]:
    needs = sorted({word for check in case.checks for word in check.call.needs})
    may_run_out = "failures" in needs
    if case.checks[-1].due == CLEAN or may_run_out:
        yield "@again_while_it_leaks"
    if any(check.shows_only_on_the_heap for check in case.checks):
        yield "@needs_the_heap"
    if may_run_out:
        yield "@until_memory_runs_out"
    yield f"def {name}(impl):"
    yield f"    {_literal(case.name)}"
    if needs:
        yield f"    impl.must_accept({', '.join(map(_literal, needs))})"
    # One storage has nothing to overlap.
    storages = {own.storage for check in case.checks if (own := check.own_memory) and own.claims}
    if len(storages) > 1:
        yield "    live = LiveStorage()"
    for check in case.checks:
        if check.note:
            yield f"    # {check.note[0].upper()}{check.note[1:]}"
        yield from (f"    {line}" for line in _statements(check))
        if check.own_memory and len(storages) > 1:
            yield from (f"    {line}" for line in _claims(check.own_memory))


def _request(check: Check) -> str:
    if not check.argument:
        return f"impl({_literal(check.call.text)})"
    variable, offset = check.argument
    before, _, after = check.call.text.partition(str(check.call.shown_block))
    parts = [_literal(before), f'f"@{{{variable}.address{_plus(offset)}:x}}"']
    if after:
        parts.append(_literal(after))
    return f"impl({' + '.join(parts)})"


def _statements(check: Check) -> Iterator[str]:
    request, due = _request(check), check.due
    if check.forbidden:
        yield f"assert survived({request})"
        yield f"assert impl.named_outcome != {_literal(check.forbidden)}"
    elif due is None or due == OUT_OF_MEMORY:
        yield f"assert survived({request})"
    elif own := check.own_memory:
        me, pointer = own.span.variable, own.pointer
        marks = "".join(f", {_literal(mark)}" for mark in pointer.marks.split())
        yield f"{me} = own_memory({request}, {own.span.size}{marks})"
        if own.same_as:
            yield f"assert {me}.address == {own.same_as.base}.address{_plus(own.same_as.offset)}"
        if pointer.freed and check.shows_only_on_the_heap:
            yield f'assert "freed" in {me}.marks or not impl.sees_heap'
    elif due == LEAK:
        yield f'assert {request} == ("leak" if impl.sees_heap else "clean")'
    elif re.fullmatch(r"[0-9a-f]*\?[0-9a-f?]*", due):
        yield f'assert re.fullmatch("{due.replace("?", ".")}", only_bytes({request}))'
    else:
        yield f"assert {request} == {_literal(due)}"


def _claims(own: OwnMemory) -> Iterator[str]:
    if own.retired:
        yield f"live.retire({', '.join(map(str, own.retired))})"
    if own.claims:
        yield f"live.claim({own.span.variable}, storage={own.storage})"


def _plus(offset: int) -> str:
    return f" {'-' if offset < 0 else '+'} {abs(offset)}" if offset else ""
