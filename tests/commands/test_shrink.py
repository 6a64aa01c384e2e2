"""A shrunk trace still fails in the same way."""

from itertools import combinations

import pytest

from command import RECORDINGS
from commands.variants import target as variant
from handlecheck.engine.executor import Executor
from handlecheck.engine.replayer import Replayer
from handlecheck.engine.shrink import shrink
from handlecheck.model.anchors import anchored
from handlecheck.oracles.specification import Specification
from handlecheck.targets.target import Target
from handlespec import built_in
from handlespec.core.traces import read_traces


def replayer_of(spec, target, misuse=False):
    return Replayer(Specification(spec, target, misuse), Executor([target]))


def test_an_address_beyond_its_buffer_is_never_tried_and_so_raises_no_alarm():
    spec = built_in("ref-overlay")
    texts = ["buffer u0 size=1", "new h0 dtype=int32 shape=1 kind=managed", "import h0 u0+4 malloc"]
    with Target("ctypes:ref-overlay", in_process=True) as target:
        replayer = replayer_of(spec, target)
        assert not list(replayer.failures(list(map(spec.family.call, texts)), probing=True))


@pytest.mark.parametrize(
    ("impl", "name"),
    [("sample", "ref-24"), ("acl-18.05", "acl-23.11"), ("workmem-legacy", "workmem-overlay")],
)
def test_a_shrunk_trace_fails_alike_and_has_no_call_to_spare(impl, name):
    spec, shrunk_count = built_in(name), 0
    with Target(f"ctypes:{impl}", in_process=True) as target:
        replayer = replayer_of(spec, target, misuse=True)
        for trace in list(read_traces(RECORDINGS / f"{name}.trace", spec.family))[::3]:
            for failure in replayer.failures(anchored(trace.lines, spec)):
                calls = shrink(replayer, failure).calls
                assert len([c for c in calls if c.op.name != "buffer"]) <= len(failure.calls)
                assert [again.symptom for again in replayer.failures(calls)][-1] == failure.symptom
                for at in range(len(calls)):
                    fewer = replayer.failures(calls[:at] + calls[at + 1 :])
                    assert failure.symptom not in (again.symptom for again in fewer)
                shrunk_count += 1
    assert shrunk_count >= 5


@pytest.mark.parametrize("impl", ["ctypes:ref-legacy", variant("Leak"), variant("Abort")])
def test_a_batch_of_candidates_fails_as_each_does_alone(impl):
    spec = built_in("ref-overlay")
    story = """buffer u0 size=8; new h0 dtype=float32 shape=1 kind=importable; import_flags h0;
        allocate h0; import h0 u0+0 malloc; import h0 u0+1 malloc; map h0; end"""
    *body, last = (spec.family.call(text.strip()) for text in story.split(";"))
    candidates = [[*some, last] for count in (5, 6, 7) for some in combinations(body, count)]
    with Target(impl) as target:
        replayer = replayer_of(spec, target)
        together = [(c, f.lines, f.symptom) for c, f in replayer.attempts(candidates)]
        alone = [(c, f.lines, f.symptom) for c in candidates for f in replayer.failures(c)]
    assert together == alone
    assert 0 < len(alone) < len(candidates)
