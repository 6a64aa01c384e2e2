"""A shrunk trace still fails in the same way."""

from itertools import combinations

import pytest

from command import RECORDINGS
from commands.variants import target as variant
from handlecheck.engine.executor import Executor
from handlecheck.engine.replayer import Replayer
from handlecheck.engine.shrink import shrink
from handlecheck.model.anchors import anchored
from handlecheck.model.failure import Failure, Reproducer, Symptom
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


class FailsIf(Reproducer):
    """Stands for an implementation with a fault that shows at the last call."""

    symptom = Symptom("map", "own memory", "null", "")

    def __init__(self, condition):
        self.condition, self.runs = condition, 0

    def failures(self, calls, probing=False):
        self.runs += 1
        made = [call.made for call in calls]
        is_whole = all(set(call.names) <= set(made[: at + 1]) for at, call in enumerate(calls))
        if is_whole and self.condition(calls):
            yield Failure(list(calls), [], [], self.symptom, "")

    def shrunk(self, texts):
        (failure,) = self.failures(list(map(built_in("ref-overlay").family.call, texts)))
        return shrink(self, failure).calls


NEW = "new h{} dtype=uint8 shape={} kind=managed"


def count(calls, name):
    return sum(call.op.name == name for call in calls)


def test_two_sizes_that_must_stay_close_shrink_in_a_few_steps():
    def is_a_little_larger(calls):
        sizes = [call.described_bytes for call in calls if call.made]
        return len(sizes) == 2 and sizes[0] < sizes[1] <= sizes[0] * 9 / 8

    fault = FailsIf(is_a_little_larger)
    calls = fault.shrunk([NEW.format(0, 50_000), NEW.format(1, 55_000), "map h1"])
    assert max(call.described_bytes for call in calls) <= 16
    assert fault.runs < 400


def test_one_object_does_the_work_of_a_crowd():
    fault = FailsIf(lambda calls: count(calls, "allocate") >= 70)
    texts = [text for n in range(70) for text in (NEW.format(n, 1), f"allocate h{n}")]
    assert len(fault.shrunk([*texts, "map h0"])) <= 73


def test_a_fault_at_every_so_many_objects_is_shown_with_the_fewest():
    fault = FailsIf(lambda calls: count(calls, "new") % 37 == 11)
    assert len(fault.shrunk([*(NEW.format(n, 1) for n in range(37 * 8 + 11)), "map h0"])) == 12
