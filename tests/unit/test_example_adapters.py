import re
import sys
from pathlib import Path

import pytest

import handlecheck
from handlecheck.driver import drive, load

ROOT = Path(__file__).parents[2]


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("code", examples("python.md")[1:] + examples("library.md"))
def test_the_assertions_in_the_docs_hold(code):
    assert "assert " in code
    exec(code, {})


def test_the_adapter_in_the_docs_works():
    names = {}
    exec(examples("python.md")[0], names)
    calls = ["trace", "new h0 dtype=int32 shape=2 kind=managed", "map h0", "allocate h0", "map h0"]
    replies = " ".join(drive(names["MyAdapter"]()).answer(calls))
    assert re.fullmatch("ok ok throws NullPointerException ok @[0-9a-f]+", replies)


def test_the_template_answers_as_ref_overlay_does(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    template = Path(handlecheck.__file__).parent / "templates/python/adapter.py"
    recording = (ROOT / "tests/recordings/ref-overlay.trace").read_text()
    calls = re.findall(r"^(trace(?= )|\w.*(?= ->))", recording, re.MULTILINE)

    def replies(target):
        return [re.sub("@[0-9a-f]+", "@", reply) for reply in load(target).answer(calls)]

    assert len(calls) > 3000
    assert replies(f"python:{template}:MyAdapter") == replies("ctypes:ref-overlay")
