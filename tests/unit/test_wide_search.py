"""The wide search on specifications alone, with made-up feedback."""

from collections import Counter
from itertools import pairwise
from random import Random
from types import SimpleNamespace

import pytest

from handlecheck.engine.plan import Verdict
from handlecheck.engine.planner import Planner
from handlecheck.options import Options
from handlecheck.sources.feedback import read_feedback
from handlecheck.sources.leads import Leads
from handlecheck.sources.misses import Miss, corrections
from handlecheck.sources.mutation import Mutant
from handlecheck.sources.rarity import Way
from handlecheck.sources.repertoire import Repertoire
from handlecheck.sources.sketch import Sketch
from handlecheck.sources.substitution import substitutions
from handlecheck.sources.swarm import Swarm
from handlecheck.sources.wide import WideSearch
from handlecheck.sources.writer import Writer
from handlecheck.targets.greeting import Offer
from handlespec import InputError, built_in
from handlespec.core.calls import READ, WRITE
from handlespec.core.generators import Progress
from handlespec.core.outcomes import Read
from handlespec.core.palette import Palette
from handlespec.core.table import UNDEFINED

OVERLAY = built_in("ref-overlay")


class Bench:
    """Stands for a campaign. `answer` gives the feedback on a trace's calls."""

    stopped, spent = False, 0

    def __init__(self, spec, answer=None, largest=None, seed=1, at_rank_6="ok", walks=()):
        accepts = frozenset(["failures", "feedback"] if answer else ["failures"])
        offer = Offer(
            spec.family, frozenset(spec.ops), frozenset(spec.dtypes), True, None,
            accepts=accepts, largest=largest,
        )  # fmt: skip
        targets = [SimpleNamespace(offer=offer, is_python=False)]
        oracle = SimpleNamespace(guides=[spec], targets=targets, family=spec.family, plan=self.plan)
        self.replayer = SimpleNamespace(run=lambda plans: [(plans[0], [[at_rank_6] * 9])])
        self.spec, self.oracle, self.answer, self.traces = spec, oracle, answer, []
        self.wide = WideSearch(oracle, Options(seed=seed), walks)

    def search(self, calls):
        self.wide.search(0, calls, None, self)
        return [step for trace in self.traces for step in trace]

    def begin(self):
        return Planner(self.spec, lambda call: True, False, None)

    def submit(self, trace, then, feedback):
        self.traces.append(trace.steps)
        feedback = self.answer(trace.plan().calls()) if self.answer else ""
        then(Verdict(0, feedback=feedback, plan=trace.plan()))

    def plan(self, calls, probing):
        planner = self.begin()
        for call in calls:
            planner.add(call)
        return planner.plan()

    def budget(self, calls):
        return calls

    def settle(self):
        pass

    keep_up = settle


@pytest.mark.parametrize("name", ["ref-24", "acl-23.11", "acl-aux", "workmem-overlay"])
def test_it_makes_every_operation_and_writes_calls_that_read_back(name):
    spec = built_in(name)
    calls = {step.call for step in Bench(spec).search(200_000)}
    assert {call.op.name for call in calls} >= {*spec.ops, "poke", "peek", "fail"}
    assert all(spec.family.call(call.text) == call for call in calls)


@pytest.mark.parametrize("name", ["ref-24", "acl-23.11", "acl-aux", "workmem-overlay"])
def test_generators_write_whole_calls_with_no_object_and_no_room_for_one(name):
    spec = built_in(name)
    for generator in spec.family.generators:
        texts = generator(Progress({}, Palette(Random(1), spec.dtypes), crowd=0))
        assert not any("None" in text for text in texts)


def test_a_seed_gives_the_same_calls_whatever_the_memo_knew():
    first, again = ([step.call for step in Bench(OVERLAY).search(10_000)] for _ in range(2))
    assert first == again != [step.call for step in Bench(OVERLAY, seed=2).search(10_000)]


def test_no_tensor_is_larger_than_the_target_says():
    sizes = [step.call.described_bytes for step in Bench(OVERLAY, largest=3000).search(20_000)]
    assert 1000 < max(sizes) <= 3000


def test_a_huge_tensor_comes_only_after_fail():
    bench = Bench(OVERLAY)
    bench.search(40_000)
    huge = [t for t in bench.traces if any(s.call.described_bytes > 1 << 25 for s in t)]
    assert huge and all(trace[0].call.op.name == "fail" for trace in huge)


def test_a_constant_becomes_a_size_an_extent_and_a_content():
    steps = Bench(OVERLAY, lambda _: "edges=0 values=7919,3735928559").search(40_000)
    assert {7918, 7919, 7920} <= {step.call.described_bytes for step in steps}
    assert any(7919 in shape and len(shape) > 1 for shape in shapes(steps))
    assert any(b"\xef\xbe\xad\xde" in step.call.args.get("data", b"") for step in steps)


@pytest.mark.parametrize("seed", range(3))
def test_conditions_are_met_one_after_another(seed):
    due, met = (313, 29, 71), [0]

    def answer(calls):
        """As code that compares each extent only if those before it were equal."""
        for at, shape in enumerate((call.args.get("shape", ()) for call in calls), 1):
            if len(shape) == 3 and met[0] <= 3 and shape[: met[0]] == due[: met[0]]:
                met[0] += 1
                return f"edges=1 values={','.join(map(str, due[met[0] - 1 : met[0]]))} at={at}"
        return "edges=0"

    assert due in shapes(Bench(OVERLAY, answer, seed=seed).search(60_000))


def test_six_axes_are_tried_only_if_the_target_takes_them():
    for answer, most in (("ok", 6), ("throws InvalidArgumentException", 5)):
        assert max(map(len, shapes(Bench(OVERLAY, at_rank_6=answer).search(20_000)))) == most


def test_a_count_that_nears_its_limit_is_taken_past_it():
    def answer(calls):
        for text, count in Counter(call.text for call in calls).items():
            if text.startswith("copy_out") and 3 <= count < 10:
                reads = [at + 1 for at, call in enumerate(calls) if call.text == text]
                return f"rare= climbs=5:{reads[-2]}:{reads[-1]}:{2345 - count}"
        return "rare= climbs="

    bench = Bench(OVERLAY, answer)
    bench.search(60_000)
    assert max(sum(s.call.op.name == "copy_out" for s in trace) for trace in bench.traces) >= 2345


def test_a_comparison_with_many_cheap_leads_does_not_keep_another_waiting():
    leads = Leads()
    for number in range(50):
        leads.add(1, 200, number)
    leads.add(2, 3000, "dear")
    leads.add(3, 10, "solved")
    leads.drop(3)
    assert [leads.take(1000) for _ in range(3)] == [0, 1, 2]
    assert leads.take(5000) == "dear"


def corrected(texts, wanted, had, varies=True):
    plan = Bench(OVERLAY).plan(list(map(OVERLAY.family.call, texts)), False)
    miss = Miss(Way(plan, len(plan.steps), 1, ()), wanted, had, varies)
    return [call.text for _, call in corrections(miss, OVERLAY.dtypes)]


NEW = "new h0 dtype={} shape={} kind=importable"
LOANS = [
    "buffer u0 size=999",
    NEW.format("uint8", 4),
    *(f"import h0 u0+{n} malloc" for n in (8, 40)),
]
COPY = [NEW.format("uint8", 6), "allocate h0", "copy_in h0 aabb11223344"]


@pytest.mark.parametrize(
    "texts, wanted, had, due",
    [
        ([NEW.format("float16", "2x7x5")], 3, 7, NEW.format("float16", "2x3x5")),
        ([NEW.format("float16", "3x7x5")], 8, 2, NEW.format("int64", "3x7x5")),
        ([NEW.format("float16", "2x7x5")], 16, 12, NEW.format("float16", "2x2x7x5")),
        ([NEW.format("float32", "3x70")], 1201, 840, NEW.format("uint8", "1x1201")),
        ([NEW.format("uint8", 1000)], 173, 1000 % 240, NEW.format("uint8", 1133)),
        ([NEW.format("uint8", 65537)], 348, 65537 % 1000, NEW.format("uint8", 130_348)),
        ([NEW.format("uint8", 9)], 19_999, 9 - 3_000_000 + 2**64, NEW.format("uint8", 3_019_999)),
        (LOANS, 1320, 40 - 8, "import h0 u0+1328 malloc"),
        (LOANS, 185 * 8 + 7, 40 - 8, "import h0 u0+1488 malloc"),
        (LOANS, 185, (40 - 8) // 8, "import h0 u0+1488 malloc"),
        (LOANS, 100, (1 << 32) - 32, "import h0 u0+172 malloc"),
        (COPY, 0x5EEDC0DE, 0x44332211, "copy_in h0 aabbdec0ed5e"),
    ],
)
def test_a_missed_number_is_traced_to_its_argument(texts, wanted, had, due):
    assert due in corrected(texts, wanted, had)


def test_a_number_that_never_varies_and_matches_no_argument_is_left_alone():
    assert not corrected(LOANS, 1320, 99, varies=False)


def test_an_empty_tensor_gets_no_extent_that_its_strides_could_not_hold():
    assert not corrected([NEW.format("float32", "0x9")], (1 << 31) - 9, 9)
    call = OVERLAY.family.call(NEW.format("float32", "0x9000x9"))
    changed = substitutions([call], [1 << 24], Palette(Random(0), ["float32"]))
    assert not any(1 << 24 in each.args["shape"] and 0 in each.args["shape"] for _, each in changed)


def test_bytes_that_a_corrected_call_writes_are_read_before_they_are_replaced():
    def answer(calls):
        for at, call in enumerate(calls, 1):
            if call.op.name == "copy_in" and len(data := call.args["data"]) > 4:
                return f"rare= misses=1:{0x5EEDC0DE}:{int.from_bytes(data[:4], 'little')}:{at}"
        return "rare="

    bench, read = Bench(OVERLAY, answer), []
    bench.search(50_000)
    for trace in bench.traces:
        moves = [step.call for step in trace if step.call.op.effect in (READ, WRITE)]
        for call, after in pairwise(moves):
            if call.args.get("data", b"").startswith(b"\xde\xc0\xed\x5e"):
                read.append(after.op.effect is READ)
    assert len(read) > 10 and sum(read) > 0.8 * len(read)


def test_the_way_to_a_rare_place_is_taken_again_and_further():
    first = []

    def answer(calls):
        if not first and calls[0].op.name == "new" and len(calls) > 4:
            first.append(calls[0])
            return "rare=7:1:1"
        return "rare="

    bench = Bench(OVERLAY, answer)
    bench.search(80_000)
    again = [trace for trace in bench.traces if trace and trace[0].call == first[0]]
    assert len({step.call.op.name for trace in again for step in trace[1:3]}) > 5 < len(again) / 5


def test_the_values_that_a_mutant_adds_are_like_those_of_its_way():
    bench, rng = Bench(OVERLAY), Random(0)
    texts = "buffer u0 size=9999", NEW.format("uint8", "11x13x17"), "import h0 u0+7321 malloc"
    way, repertoire = list(map(OVERLAY.family.call, texts)), Repertoire(bench.oracle)
    drawn = set()
    for _ in range(300):
        writer = Writer(bench.begin(), repertoire, Palette(rng, OVERLAY.dtypes), 9)
        writer.palette.kinship = 1
        Mutant(Swarm(writer), way, 0).substitute(0, way[0])
        drawn |= {writer.palette.tensor().shape, writer.palette.offset(1)}
    assert {(11, 13, 17), (13, 11, 17), 7321} <= drawn


def test_a_probe_is_made_again_after_a_copy_but_not_after_another_probe():
    sketch, call = Sketch(Bench(OVERLAY).begin()), OVERLAY.family.call
    for text in (*COPY, "copy_out h0", "shape h0"):
        sketch.add(call(text))
        sketch.look([call("map h0")])
    assert [step.call.op.name for step in sketch.trace.steps][4:] == [
        *("copy_in", "map", "copy_out", "map", "shape")
    ]


def test_a_walk_is_made_again_with_other_shapes():
    texts = (
        "buffer u0 size=32",
        "new h0 dtype=int32 shape=1 kind=importable",
        *("import h0 u0+8 malloc", "allocate h0", "unimport h0", "import h0 u0+1 malloc"),
    )
    walk = Bench(OVERLAY).plan(list(map(OVERLAY.family.call, texts)), False)
    bench = Bench(OVERLAY, walks=[walk])
    bench.search(80_000)
    rows = [step.rows for step in walk.steps[1:]]
    alike = [
        trace for trace in bench.traces
        if [s.rows for s in trace if s.call.op.name not in ("buffer", "map")][:5] == rows
    ]  # fmt: skip
    assert len({max(step.call.described_bytes for step in trace) for trace in alike}) > 10


def test_no_trace_reads_a_huge_tensor_whole():
    steps = Bench(OVERLAY, lambda _: "edges=1 values=30000000").search(60_000)
    assert any(step.call.described_bytes >= 30_000_000 for step in steps)
    assert max(step.outcome.size for step in steps if isinstance(step.outcome, Read)) < 1 << 22


def shapes(steps):
    return {step.call.args["shape"] for step in steps if "shape" in step.call.args}


def test_a_hint_is_tried_as_a_remainder_too():
    calls = [OVERLAY.family.call("import h0 u0+4160 malloc")]
    found = substitutions(calls, [52], Palette(Random(0), ["uint8"]))
    assert {52, 4160 + 52} <= {call.address.offset for _, call in found}


def test_feedback_that_is_no_number_is_refused():
    with pytest.raises(InputError, match="answered 'feedback' with 'values=many'"):
        read_feedback("edges=1 values=many")
    with pytest.raises(InputError, match="with 'rare=1:2', not items of 3 numbers"):
        read_feedback("rare=1:2")


def test_a_long_loop_meets_only_steps_that_are_known():
    planner, call = Planner(OVERLAY, lambda call: True, False, None), OVERLAY.family.call
    for text in ("new h0 dtype=uint8 shape=3 kind=managed", "manage h0"):
        planner.add(call(text))
    misses = []
    for _ in range(2):
        for text in ("acquire", "map h0", "poke h0+0 01", "release") * 200:
            assert planner.add(call(text))
        misses.append(OVERLAY.predict.misses)
    assert misses[0] == misses[1] and len(planner.world) < 40
    assert planner.add(call("inspect h0+0")).outcome.freed


@pytest.mark.parametrize("offset, undefined", [(0, False), (256, True), (768, True)])
def test_an_import_that_only_luck_could_align_is_undefined(offset, undefined):
    spec, world = built_in("acl-23.11"), {}
    texts = (
        "buffer u0 size=1024",
        "new t0 dtype=uint8 shape=1 alignment=1024",
        f"import t0 u0+{offset}",
    )
    steps = [spec.step(world, spec.family.call(text)) for text in texts]
    assert (steps[-1].status == UNDEFINED) == undefined
