"""Faults at arbitrary constants, a kept corpus, and witnesses that are long or large."""

import json
from pathlib import Path

import pytest

from command import handlecheck

ADAPTER = """
from handlecheck.driver.builtin.handle import RefOverlay

class Broken(RefOverlay):
    def copy_in(self, handle, data):
        handle.copies = getattr(handle, "copies", 0) + 1
        super().copy_in(handle, bytes(byte ^ 1 for byte in data[:1]) + data[1:] if {} else data)
"""


def run(condition, *words):
    Path("broken.py").write_text(ADAPTER.format(condition))
    target = "python:broken.py:Broken"
    done = handlecheck("test", "--impl", target, "--seed", 1, "--report", "r.json", *words)
    assert done.returncode < 2, done.stdout + done.stderr
    return json.loads(Path("r.json").read_text())


@pytest.mark.parametrize(
    "condition, sign",
    [("len(data) == 7919", "shape=7919"), ("data[:4] == b'\\x7fELF'", "7f454c46")],
)
def test_a_constant_in_the_code_is_found(condition, sign):
    (finding,) = run(condition, "-x", "-k", "wide")["findings"]
    assert sign in finding["trace"]


def test_an_id_that_the_code_names_is_tried_in_every_call_that_takes_it():
    Path("broken.py").write_text(
        "from handlecheck.driver.builtin.acl import AclAux\n"
        "from handleimpl.acl import TensorPack\n"
        "class Pack(TensorPack):\n"
        "    def remove(self, slot):\n"
        "        super().remove(-7 if slot == 731 else slot)\n"
        "class Broken(AclAux):\n"
        "    pack_class = Pack\n"
    )
    done = handlecheck("test", "--impl", "python:broken.py:Broken", "--seed", 1, "-x", "-k", "wide")
    assert done.returncode == 1 and "slot=731" in done.stdout


def test_a_pattern_that_goes_on_for_a_while_is_found_by_the_long_walks():
    Path("broken.py").write_text(
        "from handlecheck.driver.builtin.handle import RefOverlay\n"
        "RUN = 'ir' * 8\n"
        "class Broken(RefOverlay):\n"
        "    def import_(self, handle, *arguments):\n"
        "        handle.story = getattr(handle, 'story', '') + 'i'\n"
        "        return super().import_(handle, *arguments) and RUN not in handle.story\n"
        "    def copy_out(self, handle, *arguments):\n"
        "        handle.story = getattr(handle, 'story', '') + 'r'\n"
        "        return super().copy_out(handle, *arguments)\n"
    )
    words = "test", "--impl", "python:broken.py:Broken", "--seed", 1, "-x", "-k"
    assert handlecheck(*words, "random_walks").returncode == 0
    assert handlecheck(*words, "long_walks").returncode == 1


def test_a_long_witness_keeps_only_its_loop():
    (finding,) = run("handle.copies == 200", "-x", "-k", "long_runs")["findings"]
    assert 203 <= len(finding["calls"]) <= 210


def test_a_large_tensor_is_cut_down_before_anything_else():
    big = 3 << 20
    calls = f"new h0 dtype=uint8 shape={big} kind=managed\nallocate h0\ncopy_in h0 {'07' * big}\n"
    Path("big.trace").write_text(calls + "copy_out h0\n")
    (finding,) = run("True", "-x", "-k", "kept", "--traces", "big.trace")["findings"]
    assert "shape=1 " in finding["calls"][0]


def test_the_next_run_starts_from_the_corpus():
    words = "-k", "wide", "--depth", "quick", "--corpus", "kept"
    assert not run("False", *words)["findings"]
    saved = set(Path("kept").glob("handle-*.trace"))
    assert saved
    calls = "new h0 dtype=uint8 shape=3 kind=managed\nallocate h0\ncopy_in h0 0a141e\ncopy_out h0\n"
    Path("kept/handle-mine.trace").write_text(calls)
    assert run("hash(tuple(data)) == hash((10, 20, 30))", *words)["findings"]
    assert saved < set(Path("kept").iterdir())


def test_a_run_for_a_time_keeps_its_corpus_unasked():
    assert run("False", "-k", "wide", "--depth", "quick", "--time", 3)["checked_calls"]
    assert list(Path("handlecheck-corpus").glob("handle-*.trace"))
