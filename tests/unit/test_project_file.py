"""`handlecheck.toml`, and how it meets the command line."""

from pathlib import Path

import pytest

from handlecheck.cli.parser import parse
from handlespec import InputError


def given(text, *words):
    Path("handlecheck.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return parse(words)


def test_the_command_line_wins_over_a_commands_table_and_that_over_the_rest():
    text = "impl='ctypes:sample'\ndepth='deep'\nmisuse=true\nreport=['a.md']\n[diff]\ndepth='quick'"
    assert (given(text, "test").depth, given(text, "diff").depth) == ("deep", "quick")
    mine = given(text, "diff", "--depth", "default", "--no-misuse", "--report", "b.md", "old")
    assert (mine.depth, mine.misuse, mine.report) == ("default", False, ["b.md"])
    assert (mine.old, mine.new, mine.call_timeout) == ("old", "ctypes:sample", 5)


def test_commands_need_no_target_or_specification():
    text = "build = 'make'\nagainst = 'sample'\nreport = 'gate.md'"
    assert given(text, "identify").subject == given(text, "replay", "a").impl == "build:."
    assert given(text, "verify").spec == given(text, "validate", "a").against == "sample"
    assert given(text, "verify").report is None
    with pytest.raises(InputError, match="diff needs OLD and NEW"):
        given("", "diff", "sample")


def test_the_accept_file_that_is_being_written_need_not_be_there():
    assert given("accept = 'a'", "test", "--write-accept", "a").accept is None


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("python:a.py:A", "python:../a.py:A"),
        ("armnn:out/b.so", "armnn:../out/b.so"),
        ("exec:./driver --fast", "exec:../driver --fast"),
        ("exec:qemu handlecheck.toml", "exec:qemu ../handlecheck.toml"),
        ("git:main", "git:main"),
    ],
)
def test_paths_lead_from_the_files_folder(written, meant, monkeypatch):
    given(f"impl = '{written}'\naccept = 'a'\nagainst = 's.py:S'", "test")
    Path("deeper").mkdir()
    monkeypatch.chdir("deeper")
    found = parse(["test"])
    assert (found.impl, found.accept, found.against) == (meant, "../a", "../s.py:S")


def test_a_file_outside_the_repository_is_not_the_projects(monkeypatch):
    given("depth = 'deep'", "test")
    Path("repository/.git").mkdir(parents=True)
    monkeypatch.chdir("repository")
    assert parse(["test"]).depth == "default"


def test_a_file_saved_on_windows_reads_the_same():
    assert given(b"\xef\xbb\xbf# Mine\r\ndepth = 'deep'\r\n", "test").depth == "deep"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("# Mine\nbuidl = 'make'", ":2: no key 'buidl'; did you mean 'build'"),
        ("target = 'exec:a'", ":1: no key 'target'; did you mean 'impl'"),
        ("call_timeout = 3", "did you mean 'call-timeout'"),
        ("seed = 1\n[diff]\nseed = '2'", ":3: seed must be a whole number"),
        ("objects = true", ":1: objects must be a whole number"),
        ("time = nan", ":1: time must be a number"),
        ("misuse = 'false'", ":1: misuse must be true or false"),
        ("depth = 'fast'", 'one of "quick", "default", "deep"'),
        ("build = ['make']", ":1: build must be text"),
        ("report = [1]", ":1: report must be a list of paths"),
        ("\n[tests]\nseed = 1", ":2: no table 'tests'; did you mean 'test'"),
        ("[diff]\nbuild = 'make'", ":2: build is for all commands"),
        ("build = 'make'\nimpl = 'exec:a'", ":2: build makes the target"),
        ("\ndepth = quick", "line 2"),
        ("depth = 'quick'".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_mistake_is_refused_with_its_place(text, complaint):
    with pytest.raises(InputError, match=f"^handlecheck.toml.*{complaint}"):
        given(text, "test")
