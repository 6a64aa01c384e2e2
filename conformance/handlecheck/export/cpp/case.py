"""One doctest case: each call of a trace, and the assertions that its outcome calls for."""

import re
from collections.abc import Iterator

from handlecheck.export.addresses import OwnMemory
from handlecheck.export.cpp.dialect import Code, Dialect, pointer, string
from handlecheck.export.plan import Case, Check
from handlecheck.report.unguided import pointer_in
from handlespec import InputError
from handlespec.core.caller import BUFFER_OP, END
from handlespec.core.outcomes import ABORT, CLEAN, DOUBLE_FREE, HANG, LEAK, NULL, OK, SEGV
from handlespec.core.outcomes import read_place as returns_place
from handlespec.core.traces import located

_SIGNALS = {ABORT: "SIGABRT", SEGV: "SIGSEGV", HANG: "SIGALRM"}
_STANDARD = re.compile(r"bad_\w+|\w+_error|out_of_range|invalid_argument|exception")


class CaseWriter:
    def __init__(self, dialect: Dialect, case: Case) -> None:
        self._dialect, self._case = dialect, case
        #: In the order in which they were made.
        self._alive: dict[str, None] = {}
        self._buffers: set[str] = set()
        self._shows_own_memory = any(check.own_memory for check in case.checks)
        #: REQUIRE before the last line, as the calls after a wrong outcome may be undefined.
        self._assert = "REQUIRE"

    def text(self) -> str:
        case, lines = self._case, [*self._dialect.opening]
        if self._shows_own_memory:
            lines.append("LiveMemory live;")
        if any(check.shows_only_on_the_heap for check in case.checks):
            lines.append(
                'WARN_MESSAGE(sanitized, "this fault may need -fsanitize=address to show");'
            )
        if lines:
            lines.append("")
        for check in case.checks:
            self._assert = "CHECK" if check is case.checks[-1] else "REQUIRE"
            if check.note:
                lines.append(f"// {check.note[0].upper()}{check.note[1:]}")
            with located(check.number):
                lines += self._statements(check)
        if not case.safe_to_end:
            lines.append("// Destroying these now would be undefined.")
            lines += (f"static_cast<void>({owner}.release());" for owner in self._owners())
        body = (f"    {line}".rstrip() for line in lines)
        return "\n".join([f"TEST_CASE({string(case.name)})", "{", *body, "}"])

    def _owners(self) -> list[str]:
        return list(filter(None, map(self._dialect.owner, reversed(self._alive))))

    def _code(self, check: Check) -> Code:
        call = check.call
        if call is END:
            return Code(", ".join(f"{owner}.reset()" for owner in self._owners()))
        for name in call.names:
            if name != call.made and name not in self._alive and name not in self._buffers:
                raise InputError(f"{name} does not exist here, so '{call}' is undefined")
        if call.op.name == "buffer":
            self._buffers.add(call.made)
        elif call.made and check.due == OK:
            self._alive[call.made] = None
        elif call.op.name == "destroy":
            del self._alive[call.subject]
            return Code(f"{call.subject}.reset()")
        args = {k: check.argument if check.argument and v is call.shown_block else v
                for k, v in call.args.items()}  # fmt: skip
        return self._dialect.code(call.op.name, args)

    def _statements(self, check: Check) -> Iterator[str]:
        code, due = self._code(check), check.due
        yield from code.before
        if check.call.op is BUFFER_OP and self._shows_own_memory:
            yield f"live.AddBuffer({check.call.made}, {check.call.args['size']});"
        twice, run = self._dialect.freed_twice, code.expression
        if check.forbidden:
            yield self._anything_but(check, code)
        elif due is None:
            if run:
                yield f"try {{ static_cast<void>({run}); }} catch (...) {{}}"
        elif due in _SIGNALS and run:
            yield f"CHECK(SignalFrom([&] {{ static_cast<void>({run}); }}) == {_SIGNALS[due]});"
        elif due.startswith("throws ") and run:
            # The macro would split its first argument at a comma that no parenthesis covers.
            whole = f"({run})" if "," in re.sub(r"\(.*\)", "", run) or check.call is END else run
            yield f"{self._assert}_THROWS_AS({whole}, {_exception(due)});"
        elif due == DOUBLE_FREE and twice and run:
            yield from (f"{run};", f"CHECK({twice});")
        else:
            yield from self._returns(check, code, due)
            yield from code.after
            if twice and run and (check.wrong == DOUBLE_FREE or self._assert == "CHECK"):
                yield f"CHECK_FALSE({twice});"

    def _anything_but(self, check: Check, code: Code) -> str:
        """A broken law may leave several outcomes open. An exception is one of them."""
        wrong, run = check.forbidden, code.expression
        if wrong.startswith("throws ") and run:
            caught = f'catch (const {_exception(wrong)}&) {{ FAIL_CHECK("{wrong}"); }}'
            return f"try {{ static_cast<void>({run}); }} {caught} catch (...) {{}}"
        if condition := self._differs(check, code):
            return f"try {{ const auto given = {run}; CHECK({condition}); }} catch (...) {{}}"
        if wrong == OK and run:
            return f"CHECK_THROWS({run});"
        # Wrong bytes are often just what the heap held, which is different outside a driver.
        cause = f"a C++ test needs the right outcome of '{check.call.op.name}'"
        raise InputError(f"{cause}; write it after '# expected:', or give --against SPEC")

    def _differs(self, check: Check, code: Code) -> str | None:
        """The condition that the result, `given`, is not the forbidden one."""
        wrong = check.forbidden
        if code.value:
            value = code.value(wrong)
            return value and f"given != {value}"
        if wrong == NULL:
            return "bool(given)"
        if code.makes:
            return "!given"
        if not (place := pointer_in(check.call, wrong, 1)):
            return None
        if place.address.base in self._buffers:
            return f"At(given, 0) != {pointer(place.address)}"
        if place.misaligned and code.alignment:
            return f"Aligned(given, {code.alignment})"
        return "!Poisoned(given, 1)" if place.freed else None

    def _returns(self, check: Check, code: Code, due: str) -> Iterator[str]:
        run, call = code.expression, check.call
        if call is END and due in (CLEAN, LEAK):
            yield from (f"{owner}.reset();" for owner in self._owners())
            if self._dialect.leaked and due == CLEAN:
                yield f"CHECK_FALSE({self._dialect.leaked});"
            yield f"// Expected: {due}. Only a sanitizer can see a leak from the heap."
        elif check.own_memory:
            yield from self._own_memory(check.own_memory, code, check.shows_only_on_the_heap)
        elif in_buffer := pointer_in(call, due, 0):
            if in_buffer.address.base not in self._buffers:
                raise InputError(f"no buffer {in_buffer.address.base} has been made")
            yield f"{self._assert}(At({run}, 0) == {pointer(in_buffer.address)});"
        elif due == NULL and (code.makes or call.op.returns is returns_place):
            yield f"{self._assert}_FALSE({run});"
        elif code.bytes_at and re.fullmatch(r"[0-9a-f?]+|ok", due):
            if run:
                yield f"{run};"
            for known in re.finditer(r"[0-9a-f]+", due.replace(OK, "")):
                found = f"Hex({code.bytes_at}, {known.start() // 2}, {len(known[0]) // 2})"
                yield f'{self._assert}({found} == "{known[0]}");'
        elif code.value and (value := code.value(due)):
            yield f"{self._assert}({run} == {value});"
        elif due != OK or code.value or call.op.returns:
            raise InputError(f"a C++ test has no way to assert that '{call}' gives {due}")
        elif code.makes:
            yield f"auto {code.makes} = {run};"
            if check.wrong or len(call.names) > 1:  # An object made from another may be null.
                yield f"REQUIRE({code.makes});"
        elif run:
            yield f"CHECK_NOTHROW({run});" if self._assert == "CHECK" else f"{run};"

    def _own_memory(self, own: OwnMemory, code: Code, sanitize: bool) -> Iterator[str]:
        (me, size), due = own.span, own.pointer
        yield f"const void* {me} = {code.expression};"
        if own.same_as:
            earlier = pointer(own.same_as) if own.same_as.offset else own.same_as.base
            yield f"{self._assert}({me} == {earlier});"
        else:
            yield f"REQUIRE({me} != nullptr);"
            if self._buffers:
                yield f"{self._assert}(live.OutsideBuffers({me}, {size or 1}));"
        yield from (f"live.Retire({storage});" for storage in own.retired)
        if own.claims:
            yield f"{self._assert}(live.Claim({me}, {size}, /*storage*/ {own.storage}));"
        if code.alignment and not due.misaligned:
            yield f"{self._assert}(Aligned({me}, {code.alignment}));"
        if unusable := self._dialect.unusable.format(address=me, size=size):
            yield f"{self._assert}{'' if due.freed else '_FALSE'}({unusable});"
        if sanitize and due.freed and not unusable:
            yield f"CHECK((!sanitized || Poisoned({me}, 1)));"
        elif sanitize and not due.freed:
            yield f"CHECK_FALSE(Poisoned({me}, {size}));"


def _exception(outcome: str) -> str:
    name = outcome.removeprefix("throws ")
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise InputError(f"{name!r} is not the name of a C++ class")
    return f"std::{name}" if _STANDARD.fullmatch(name) else name
