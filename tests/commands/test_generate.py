"""`handlecheck generate`, and a driver that reads its vectors from a file."""

import subprocess
import sys
from pathlib import Path

import pytest

from command import ROOT, handlecheck
from handlecheck.specs import load_spec
from handlespec import DEFINED
from handlespec.core.caller import END
from handlespec.core.traces import read_traces

DLPACK = f"{ROOT}/examples/specs/dlpack.py:DLPACK"
EAGER = f"{ROOT}/examples/specs/eager.py:EAGER"
SHARES_STORAGE = f"""
import sys
sys.path.insert(0, {str(ROOT / "examples/specs")!r})
from numpy_handle import Arrays

class SharesStorage(Arrays):
    def begin(self):
        self.first = {{}}

    def new(self, dtype, shape, kind):
        return self.first.setdefault((dtype, shape), super().new(dtype, shape, kind))[...]
"""


def generated(spec):
    done = handlecheck("generate", spec, "--depth", "quick")
    assert done.returncode == 0, done.stderr
    Path("vectors.trace").write_text(done.stdout)
    return done


def judge_from_file(target, spec):
    with Path("vectors.trace").open() as vectors, Path("replies.txt").open("w") as replies:
        command = [sys.executable, "-m", "handlecheck.driver", target]
        subprocess.run(command, stdin=vectors, stdout=replies, check=True, timeout=120)
    return handlecheck("validate", "vectors.trace", "--replies", "replies.txt", "--against", spec)


def holders(world):
    """A state of the DLPack tables, whatever the numbers of its storages."""
    named = {key: record for key, record in world.items() if key[1:].isdigit()}
    return frozenset(
        (
            key,
            record.state,
            record.storage and world[record.storage].size,
            frozenset(other for other in named if named[other].storage == record.storage),
        )
        for key, record in named.items()
    )


def test_the_vectors_take_every_transition_that_a_plain_search_finds():
    spec = load_spec(DLPACK)
    calls = [spec.family.call(text) for text in spec.family.scopes(2)[-1].calls]
    wanted, seen, waiting = set(), set(), [{}]
    while waiting:
        world = waiting.pop()
        for call in calls:
            if spec.step(after := dict(world), call).status == DEFINED:
                wanted.add((holders(world), call))
                if holders(after) not in seen:
                    seen.add(holders(after))
                    waiting.append(after)

    generated(DLPACK)
    taken = set()
    for trace in read_traces(Path("vectors.trace"), spec.family):
        world = {}
        for call in (call for call in trace.calls if call is not END):
            taken.add((holders(world), call))
            spec.step(world, call)
    changing = {(state, call) for state, call in wanted if not call.op.returns}
    assert len(changing) > 300
    assert changing <= taken


@pytest.mark.parametrize("spec", ["acl-aux", DLPACK], ids=["built-in", "own"])
def test_the_due_outcomes_are_the_specifications(spec):
    assert "+0 size=" in generated(spec).stdout
    assert handlecheck("validate", "vectors.trace", "--against", spec).returncode == 0


def test_a_drivers_raw_replies_to_the_file_are_judged():
    generated(EAGER)
    good = judge_from_file(f"python:{ROOT}/examples/specs/numpy_handle.py:Arrays", EAGER)
    assert good.returncode == 0, good.stdout + good.stderr
    Path("faulty.py").write_text(SHARES_STORAGE)
    bad = judge_from_file("python:faulty.py:SharesStorage", EAGER)
    assert bad.returncode == 1
    assert "overlaps other storage" in bad.stdout
