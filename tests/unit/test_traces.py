"""The trace parser: what it accepts, how it refuses, and its limits."""

from functools import cache
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handlespec import InputError
from handlespec.catalog import FAMILY_NAMES, SPEC_NAMES, built_in, family_named, specs_of
from handlespec.core import limits
from handlespec.core.traces import read_traces

RECORDINGS = Path(__file__).parents[1] / "recordings"
QUICK = settings(max_examples=100, derandomize=True, deadline=None, database=None)

NEW = "new h0 dtype=float32 shape=2 kind=managed"
CLEAN = f"""trace story
buffer u0 size=64 -> ok
{NEW} -> ok
map h0 -> throws NullPointerException
import h0 u0+60 malloc -> true
map h0 -> u0+60 freed short
poke u0+0 0a0b -> ok
peek u0+0 size=2 -> 0a??
end -> clean
"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("a folder with spaces") / "my story.trace"


def read(path, content, family="handle"):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_traces(path, family_named(family)))


def printed(traces):
    return "".join(map(str, traces))


def refusal(path, content, family="handle"):
    with pytest.raises(InputError) as caught:
        read(path, content, family)
    return str(caught.value)


AS_SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "byte-order mark": "\ufeff" + CLEAN,
    "tabs": CLEAN.replace(" ", "\t"),
    "extra spaces": CLEAN.replace(" ", "   ").replace("\n", " \n  "),
    "tight arrows": CLEAN.replace(" -> ", "->"),
    "no last newline": CLEAN.rstrip(),
    "blank lines": CLEAN.replace("\n", "\n\n"),
    "comments": CLEAN.replace("\n", " # 説明 -> пояснение \u2028 شرح\n"),
    "a latin-1 comment": "# café\n".encode("latin-1") + CLEAN.encode(),
    "upper-case hex": CLEAN.replace("0a0b", "0A0B").replace("0a??", "0A??"),
    "upper-case operations": CLEAN.replace("map", "MAP").replace("trace", "Trace"),
    "keys in any order": CLEAN.replace(NEW, "new h0 kind=managed shape=2 dtype=float32"),
    "marks in any order": CLEAN.replace("freed short", "short freed"),
}


@pytest.mark.parametrize("way", AS_SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(path, way):
    assert printed(read(path, AS_SAVED[way])) == CLEAN


def test_a_lone_trace_takes_the_name_of_its_file(path):
    assert printed(read(path, "acquire\n")) == "trace my story\nacquire\n"


def test_each_trace_starts_with_no_names(path):
    assert len(read(path, CLEAN * 2)) == 2
    assert ":11: no object 'h0'" in refusal(path, CLEAN + "trace next\nmap h0")


@pytest.mark.parametrize("content", ["", "\ufeff", "# only a comment\n", "trace nothing\n"])
def test_a_file_without_calls_has_no_traces(path, content):
    assert read(path, content) == []


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("alocate h0", "no handle operation 'alocate'; did you mean 'allocate'?"),
        ("map", "handle is missing; write: map HANDLE"),
        ("map h0 h0", "'h0' is one argument too many; write: map HANDLE"),
        ("map h1", "no object 'h1' has been made; choices: h0"),
        ("map u0", "expected a name such as h0, not 'u0'"),
        (NEW, "the name 'h0' is taken"),
        ("buffer u0 sise=4", "no buffer key 'sise'; did you mean 'size'?"),
        ("buffer u0 size=4 size=4", "size= is given twice"),
        ("buffer u0 size=-4", "expected a whole number"),
        ("buffer u0 size=\u0664", "expected a whole number"),
        ("new h1 dtype=float shape=2 kind=managed", "no data type 'float'; did you mean"),
        ("new h1 dtype=uint8 shape=2,3 kind=managed", "expected a shape such as 2x3"),
        ("copy_in h0 0a0", "expected bytes in hex, two digits each"),
        ("import h0 wild malloc", "expected an address such as u0+4"),
        ("-> ok", "the call before '->' is missing"),
        ("map h0 ->", "nothing follows '->'"),
        ("map h0 -> m0+0 fred", "did you mean 'freed'?"),
        ("map h0 -> throws", "expected one exception name"),
        ("unmap h0 -> okay", "no outcome 'okay'; did you mean 'ok'?"),
        ("unmap h0 -> fault double free", "did you mean 'fault double-free'?"),
        ("map h0\x1b[2J", r"not 'h0\x1b[2j'"),
    ],
)
def test_a_bad_line_is_refused_with_file_line_and_cause(path, line, cause):
    message = refusal(path, f"# a comment\r\n\r\n{NEW}\r\n{line}\r\n")
    assert message.startswith(f"{path}:4: ")
    assert cause in message


@pytest.mark.parametrize("last", ["end", "acquire -> crash abort", "release -> fault double-free"])
def test_nothing_may_follow_the_end_of_a_trace(path, last):
    assert f"{path}:2: the trace ended on line 1" in refusal(path, f"{last}\nacquire")


@pytest.mark.parametrize("content", [CLEAN.encode("utf-16"), b"trace caf\xe9\n", b"map h\xe9\n"])
def test_another_encoding_is_refused_with_the_cure(path, content):
    assert refusal(path, content) == f"{path}:1: not UTF-8 text; save the file as UTF-8"


@pytest.mark.parametrize(("name", "cause"), [("gone", "No such file"), ("", "Is a directory")])
def test_a_file_that_cannot_be_read_is_refused_by_name(tmp_path, name, cause):
    with pytest.raises(InputError) as caught:
        list(read_traces(tmp_path / name, family_named("handle")))
    assert str(caught.value).startswith(f"{tmp_path / name}: {cause}")


def tensor(shape):
    return f"new h0 dtype=float32 shape={shape} kind=managed"


@pytest.mark.parametrize(
    ("at_limit", "over", "limit"),
    [
        (f"buffer u0 size={1 << 30}", f"buffer u0 size={(1 << 30) + 1}", limits.MEMORY_BYTES),
        (tensor(1 << 32), tensor((1 << 32) + 1), limits.TENSOR_BYTES),
        (tensor("1x1x1x1x1x1"), tensor("1x1x1x1x1x1x1"), limits.RANK),
    ],
)
def test_a_size_is_accepted_at_its_limit_and_refused_past_it(path, at_limit, over, limit):
    assert read(path, at_limit)[0].calls[0].text == at_limit
    assert f"over the limit of {limit}" in refusal(path, over)


def test_a_number_of_thousands_of_digits_is_refused_briefly(path):
    assert len(refusal(path, "buffer u0 size=" + "9" * 5000)) < len(str(path)) + 120


def test_a_line_is_accepted_at_its_limit_and_refused_past_it(path, monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 20)
    assert len(read(path, "acquire".ljust(20) + "\nrelease\n")[0].lines) == 2
    assert ":1: the line is over the limit of 20" in refusal(path, "acquire".ljust(21) + "\n")


def test_too_many_objects_are_refused(path, monkeypatch):
    monkeypatch.setattr(limits, "OBJECTS_IN_TRACE", 3)
    buffers = "".join(f"buffer u{number} size=1\n" for number in range(5))
    assert ":4: over the limit of 3 objects" in refusal(path, buffers)


def test_a_trace_of_100_000_calls_is_read(path):
    assert read(path, "acquire -> ok\nrelease -> ok\n" * 50_000)[0].lines[-1].number == 100_000


@cache
def recorded(spec):
    return list(read_traces(RECORDINGS / f"{spec}.trace", built_in(spec).family))


@cache
def recorded_lines(family):
    specs = (spec.name for spec in specs_of(family))
    paths = [path for spec in specs if (path := RECORDINGS / f"{spec}.trace").exists()]
    return [line for path in paths for trace in recorded(path.stem) for line in trace.lines]


@pytest.mark.parametrize("spec", [s for s in SPEC_NAMES if (RECORDINGS / f"{s}.trace").exists()])
def test_a_printed_recording_reads_back_the_same(path, spec):
    def meaning(traces):
        return [(t.name, [(dict(c.args), outcome) for c, outcome, _ in t.lines]) for t in traces]

    again = read(path, printed(recorded(spec)), built_in(spec).family.name)
    assert meaning(again) == meaning(recorded(spec)) != []


def a_recorded_line(data, family):
    lines = recorded_lines(family)
    return lines[data.draw(st.integers(0, len(lines) - 1))]


@pytest.mark.parametrize("family", FAMILY_NAMES)
@QUICK
@given(data=st.data())
def test_a_call_reads_back_the_same_however_its_arguments_are_simplified(family, data):
    call = a_recorded_line(data, family).call
    while True:
        assert family_named(family).call(call.text).args == call.args
        if not (simpler := list(call.variants(lambda param, value: param.type.simpler(value)))):
            break
        call = data.draw(st.sampled_from(simpler))


def assert_read_or_cleanly_refused(path, content, family):
    try:
        text = printed(read(path, content, family))
    except InputError as error:
        assert str(error).startswith(f"{path}:")
        assert str(error).isprintable()
    else:
        assert printed(read(path, text, family)) == text


@pytest.mark.parametrize("family", FAMILY_NAMES)
@QUICK
@given(content=st.binary(max_size=200) | st.text(max_size=50))
def test_arbitrary_bytes_are_read_or_cleanly_refused(path, family, content):
    assert_read_or_cleanly_refused(path, content, family)


@pytest.mark.parametrize("family", FAMILY_NAMES)
@QUICK
@given(data=st.data())
def test_a_damaged_line_is_read_or_cleanly_refused(path, family, data):
    call, outcome, _ = a_recorded_line(data, family)
    line = f"{call} -> {outcome}".encode()
    start = data.draw(st.integers(0, len(line)))
    noise = st.binary(max_size=3) | st.text("0129-+=,:x? hum", max_size=4).map(str.encode)
    damaged = line[:start] + data.draw(noise) + line[start + data.draw(st.integers(0, 4)) :]
    assert_read_or_cleanly_refused(path, damaged, family)
