"""Each command on an added operation and on a new family, as docs/specifications.md has them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from command import ROOT, handlecheck
from packages import compile_driver

EXAMPLES = ROOT / "examples" / "specs"
RESIZABLE, DLPACK = f"{EXAMPLES}/resize.py:RESIZABLE", f"{EXAMPLES}/dlpack.py:DLPACK"
QUICK = ("--depth", "quick", "--seed", "0")
SEEDED = f"""
import sys
from math import prod
sys.path.insert(0, {str(EXAMPLES)!r})
from dlpack import DLPACK
from resize import ResizableArrays

class NeverGrows(ResizableArrays):
    def resize(self, array, shape):
        if prod(shape) <= array.size:
            super().resize(array, shape)

KEEPS_REFERENCE = DLPACK.derive(
    "keeps-reference", DLPACK["export"].derive(DLPACK["export"]["destroy"].but(does=None))
)
"""
#: A specification, a right and a wrong target, and the operation that the finding needs.
EXAMPLE_TARGETS = {
    "resize": (
        RESIZABLE,
        f"python:{EXAMPLES}/resize.py:ResizableArrays",
        "python:seeded.py:NeverGrows",
        "resize h0",
    ),
    "dlpack": (
        DLPACK,
        f"python:{EXAMPLES}/dlpack_adapters.py:NumPy",
        f"python:{EXAMPLES}/dlpack_adapters.py:NumPyExportHoldsNoReference",
        "export e0",
    ),
}


@pytest.fixture(autouse=True)
def seeded(in_a_scratch_folder):
    Path("seeded.py").write_text(SEEDED)


def status(*words):
    done = handlecheck(*words)
    print(done.stdout, done.stderr)
    return done.returncode


def passes_exported_test(trace, spec, target):
    exported = handlecheck("export", trace, "--to", "pytest", "--against", spec, "--impl", target)
    Path("test_exported.py").write_text(exported.stdout)
    command = [sys.executable, "-B", "-m", "pytest", "-q", "test_exported.py"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + exported.stderr
    return done.returncode == 0


@pytest.mark.parametrize("example", EXAMPLE_TARGETS)
def test_a_seeded_fault_goes_through_every_command(example):
    spec, right, wrong, needed = EXAMPLE_TARGETS[example]
    reports = ("--report", "run.json", "--report", "run.html")
    assert status("test", "--impl", wrong, *QUICK, "-x", *reports) == 1
    assert json.loads(Path("run.json").read_text())["verdict"] == "differs"
    assert needed in Path("run.html").read_text()

    trace = min(Path("handlecheck-failures").rglob("*.trace"))
    assert needed in handlecheck("shrink", trace, "--impl", wrong).stdout
    assert status("validate", trace, "--against", spec) == 1
    Path("right.trace").write_text(handlecheck("replay", trace, "--impl", right).stdout)
    assert status("validate", "right.trace", "--against", spec) == 0
    assert passes_exported_test(trace, spec, right)
    assert not passes_exported_test(trace, spec, wrong)

    differences = handlecheck("diff", right, wrong, *QUICK)
    assert (differences.returncode, needed in differences.stdout) == (1, True)
    assert needed.split()[0] in handlecheck("show", spec).stdout


def test_resize_passes_on_numpy_in_25_lines():
    assert len((EXAMPLES / "resize.py").read_text().splitlines()) <= 25
    assert status("test", "--impl", EXAMPLE_TARGETS["resize"][1], *QUICK) == 0


def test_resize_passes_in_cpp_and_its_base_specification_does_not_know_it():
    target = compile_driver(ROOT / "examples/cpp/resize.cpp", "-O0")
    assert status("test", "--impl", target, "--against", RESIZABLE, *QUICK) == 0
    unknown = handlecheck("test", "--impl", target, "--against", f"{EXAMPLES}/eager.py:EAGER")
    assert unknown.returncode == 2
    assert "no handle operation 'resize'" in unknown.stdout + unknown.stderr


def test_verify_judges_a_new_family_by_what_its_outcomes_show():
    assert "no-leak: proved" in handlecheck("verify", DLPACK).stdout
    assert "no-leak: REFUTED" in handlecheck("verify", "seeded.py:KEEPS_REFERENCE").stdout


def test_verify_says_that_the_laws_do_not_know_an_added_operation():
    done = handlecheck("verify", RESIZABLE, "--depth", "quick")
    assert done.returncode == 0
    assert "bad addresses: resize" in done.stdout


def test_the_page_shows_the_examples_as_they_are():
    page = (ROOT / "docs/specifications.md").read_text()
    sources = [path.read_text() for path in EXAMPLES.glob("*.py")]
    shown = [block.partition("```")[0] for block in page.split("```python\n")[1:]]
    assert len(shown) == 5
    assert [block for block in shown if not any(block in source for source in sources)] == []
