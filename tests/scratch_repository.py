"""A git repository in the current folder, whose file `version` names a built-in implementation."""

import shlex
import subprocess
import sys
from pathlib import Path

#: Holds on ref-legacy, and not on ref-overlay.
FLAGS_TRACE = "new h0 dtype=uint8 shape=1 kind=managed -> ok\nimport_flags h0 -> 0\n"

_BUILD = """
version=$(cat "$HANDLECHECK_SOURCE/version")
echo "$version" >> "$BUILDS"
if [ "$version" = broken ]; then echo "handle.cpp:7: error: no member named Map"; exit 1; fi
test -z "$(ls -A "$HANDLECHECK_OUT")" -a -f "$HANDLECHECK_INCLUDE/handlecheck/handle.hpp"
sed "s/VERSION/$version/" adapter.sh > "$HANDLECHECK_OUT/driver"
chmod +x "$HANDLECHECK_OUT/driver"
"""


def git(*words):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *identity, *words], text=True).strip()


def commit(version, message="change"):
    Path("version").write_text(version)
    Path("history").write_text(git("rev-list", "--all", "--count"))
    git("add", "version", "history")
    git("commit", "-qm", message)
    return git("rev-parse", "HEAD")


def make_project(monkeypatch, tmp_path):
    """No revision has the adapter or handlecheck.toml. Gives a list of the versions built."""
    (tmp_path / "my project").mkdir()
    monkeypatch.chdir(tmp_path / "my project")
    monkeypatch.setenv("HANDLECHECK_CACHE", str(tmp_path.parent / "cache"))
    monkeypatch.setenv("BUILDS", str(log := tmp_path / "builds"))
    log.touch()
    git("init", "-qb", "main")
    python = shlex.quote(sys.executable)
    Path("adapter.sh").write_text(
        f"#!/bin/sh\nexec {python} -m handlecheck.driver ctypes:VERSION\n"
    )
    Path("handlecheck.toml").write_text(f"build = '''{_BUILD}'''\ndepth = 'quick'\nobjects = 1\n")
    Path("flags.trace").write_text(FLAGS_TRACE)
    return lambda: log.read_text().split()
