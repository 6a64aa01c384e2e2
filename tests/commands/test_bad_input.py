"""Bad input gets one clear message and exit status 2. `handlecheck` checks for no traceback."""

import resource
import shlex
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from command import RECORDINGS, handlecheck
from handlecheck.engine.accept import read_accept_file
from handlecheck.model.places import Namer
from handlecheck.storage import write_atomically
from handlecheck.targets.greeting import read_greeting
from handlespec import InputError, built_in, family_named
from handlespec.core.outcomes import read_outcome

HANDLE = family_named("handle")
NEW = "new h0 dtype=uint8 shape=4 kind=managed -> ok\n"
GREETING = "handlecheck 1 family=handle ops=new dtypes=uint8 spec=ref-overlay"
GOOD = RECORDINGS / "ref-overlay.trace"
quickly = settings(
    derandomize=True, database=None, deadline=None, max_examples=300,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)  # fmt: skip


def program(source):
    return "exec:" + shlex.join([sys.executable, "-c", source])


def within_a_gigabyte():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["validate", GOOD, "--against", "ref-overlai"], "did you mean 'ref-overlay'?"),
        (["validate", "nowhere.trace", "--against", "sample"], "nowhere.trace: No such file"),
        (["validate", GOOD, "--against", "nowhere.py:X"], "nowhere.py: no such file"),
        (["replay", GOOD, "--impl", "ctypes:nothing"], "ref-legacy"),
        (["replay", GOOD, "--impl", "ref-overlay"], "ctypes:NAME"),
        (["replay", GOOD, "--impl", "exec:./nothing"], "cannot run ./nothing"),
        (["replay", GOOD, "--impl", "exec:true"], "without a greeting"),
        (["replay", GOOD, "--impl", "exec:echo handlecheck 2"], "protocol '2'"),
        (["test", "--impl", "python:nowhere.py:X"], "nowhere.py"),
        (["test", "--impl", "ctypes:sample", "--against", "acl-aux"], "of the aux family"),
        (["test", "--report", "r.txt"], ".json, .md, .html"),
        (["test", "--objects", "9"], "1 to 4"),
        (["diff", "sample", "acl-aux"], "of the aux family"),
        (["diff", "sample", "sample", "--objects", "40"], "1 to 4"),
        (["diff", "sample", "sample", "--accept", "nowhere"], "nowhere: No such file"),
    ],
)
def test_a_bad_command_says_why(words, message):
    done = handlecheck(*words)
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.parametrize(
    "command", ["validate --against ", "replay --impl ctypes:", "shrink --impl ctypes:"]
)
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "a.trace: there is no"),
        (f"{NEW}alocate h0 -> ok\n", "a.trace:2: no handle operation 'alocate'; did you mean"),
        (f"{NEW}map h1 -> null\n", "a.trace:2: no object 'h1'"),
        (f"{NEW}import h0 m0+0 malloc -> true\n", "a.trace:2: no earlier outcome shows"),
        (NEW.replace("shape=4", "shape=99999999x99999999"), "a.trace:1: a tensor of"),
    ],
)
def test_a_bad_trace_says_where(command, text, message):
    Path("a.trace").write_text(text)
    done = handlecheck(*f"{command}ref-overlay a.trace".split(), preexec_fn=within_a_gigabyte)
    assert done.returncode == 2
    assert message in done.stderr


def test_a_mistake_in_a_users_table_names_the_file_the_line_and_the_rows():
    Path("mine.py").write_text(
        "from handlespec import *\nhandle = built_in('ref-overlay')['handle']\n"
        "handle.derive(Row('twin', 'unmap', ALIVE))\n"
    )
    done = handlecheck("diff", "ref-overlay", "mine.py:MINE")
    assert done.returncode == 2
    assert "mine.py:3: table handle: rows unmap and twin overlap" in done.stderr


@pytest.mark.parametrize(
    ("replies", "message"),
    [("'what\\n'", "with 'what'"), ("'f' * 99999", "a reply is over the limit")],
)
def test_a_driver_that_talks_nonsense_stops_the_run(replies, message):
    source = f"print({GREETING!r})\nwhile True: print({replies}, end='', flush=True)"
    done = handlecheck("test", "--impl", program(source))
    assert done.returncode == 2
    assert message in done.stderr


def test_a_large_tensor_and_a_long_trace_work_within_a_gigabyte():
    large = NEW.replace("shape=4", "shape=256x1024x1024") + "allocate h0 -> ok\nmap h0 -> m0+0\n"
    cycles = "".join(f"acquire -> ok\nmap h0 -> m{n}+0\nrelease -> ok\n" for n in range(33_334))
    Path("a.trace").write_text(f"{large}end -> clean\ntrace long\n{NEW}manage h0 -> ok\n{cycles}")
    for words in (
        ["validate", "--against", "ref-overlay"],
        ["replay", "--impl", "ctypes:ref-overlay"],
    ):
        assert handlecheck(*words, "a.trace", preexec_fn=within_a_gigabyte).returncode == 0


def test_a_full_disk_loses_nothing():
    Path("kept").write_text("before")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(InputError, match="cannot write kept"):
            write_atomically(Path("kept"), "x" * (2 << 20))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("kept", "before")]


def noise(*words):
    piece = st.sampled_from([word.encode() for word in words]) | st.binary(max_size=4)
    return st.lists(piece, max_size=12).map(b"".join)


@quickly
@given(noise("change a\n", NEW, "map h0 ", "-> ", "=> ", "|", "m0+0 ", "(misuse)", "law ", "\n"))
def test_any_bytes_are_an_accept_file_or_get_a_clean_error(content):
    Path("ok").write_bytes(content)
    try:
        entries = read_accept_file(Path("ok"), built_in("ref-overlay"), HANDLE).entries
        assert all(entry.signature.op for entry in entries)
    except InputError as error:
        assert str(error).startswith("ok:")


@quickly
@given(noise("@", "7f", "+0", "/8", " freed", "u0+4", "throws ", "crash ", "ok", "??", "m0+0"))
def test_any_bytes_are_a_reply_or_get_a_clean_error(content):
    call = HANDLE.call("map h0")
    with suppress(InputError):
        outcome = Namer().outcome(call, content.decode("latin-1"))
        assert read_outcome(call.op, outcome) == outcome


@quickly
@given(noise(GREETING, " ", "=", ",", "family=", "ops=", "aux"))
def test_any_bytes_are_a_greeting_or_get_a_clean_error(content):
    with suppress(InputError):
        assert read_greeting(content.decode("latin-1")).family.name in ("handle", "aux")
