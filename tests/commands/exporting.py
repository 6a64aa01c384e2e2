"""Traces, and the command that exports them."""

from pathlib import Path

from command import handlecheck

FAULTY = f"python:{Path(__file__).with_name('faulty.py')}:"
HOSTILE = '"""); \\ */ ??/ {x} {{ 1 }} \N{SNOWMAN} </b> \\'

TWO_POOLED = """
new h0 dtype=float32 shape=2 kind=managed -> ok
new h1 dtype=float32 shape=2 kind=managed -> ok
manage h0 -> ok
manage h1 -> ok
allocate h0 -> ok
allocate h1 -> ok
"""
OVERLAP = TWO_POOLED + "acquire -> ok\nmap h0 -> m0+0\nmap h1 -> m0+0  # expected: m1+0\n"
LEAK = """
new h0 dtype=uint8 shape=4 kind=managed -> ok
allocate h0 -> ok
end -> leak  # expected: clean
"""


def export(folder, text, *options):
    (folder / "case.trace").write_text(text)
    return handlecheck("export", folder / "case.trace", *options)


def exported(folder, text, *options):
    done = export(folder, text, *options)
    assert done.returncode == 0, done.stderr
    return done.stdout
