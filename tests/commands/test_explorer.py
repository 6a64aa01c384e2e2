"""The tables say what the live machine says."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from command import ROOT, handlecheck
from handlecheck.model.cache import graph_of, scopes_of
from handlecheck.model.explorer import explore
from handlecheck.model.prediction import predicted
from handlecheck.sources.walks import Walker
from handlespec import built_in
from handlespec.catalog import SPEC_NAMES
from handlespec.core.values import renamed


@pytest.mark.parametrize("name", SPEC_NAMES)
def test_a_walk_through_the_tables_predicts_what_the_machine_does(name):
    spec, lines = built_in(name), 0
    for scope in scopes_of(spec.family, 2, reach=0.1):
        if not (graph := graph_of([spec], scope, misuse=True)):
            continue
        batch = Walker(graph, lambda _: True, misuse=True).wander(25)
        for start, stop in zip(batch.bounds, batch.bounds[1:], strict=False):
            steps, world = [graph.steps[n] for n in batch.steps[0][start + 1 : stop]], {}
            live = [spec.step(world, step.call) for step in steps]
            assert predicted(steps) == predicted(live)
            lines += len(steps)
    assert lines > 1000


@pytest.mark.parametrize(("name", "objects"), [("ref-overlay", 2), ("sample", 2), ("ref-24", 1)])
def test_symmetry_loses_no_behaviour(name, objects):
    spec = built_in(name)
    for scope in (s for s in scopes_of(spec.family, objects, reach=10) if len(s.symmetric) > 1):
        reduced = explore([spec], scope, misuse=False)
        full = explore([spec], replace(scope, symmetric=()), misuse=False)

        def taken(graph):
            return [graph.steps[n] for n in np.unique(graph.step[0][graph.next != -1])]

        assert (reduced.extent, full.extent) == ("complete", "complete")
        assert len(reduced.next) < len(full.next) <= len(reduced.next) * len(reduced.renamings)
        assert {step.identity for step in taken(full)} == {
            renamed(step.identity, names) for step in taken(reduced) for names in reduced.renamings
        }


def test_the_count_of_states_is_that_of_a_plain_search():
    spec = built_in("ref-overlay")
    scope = scopes_of(spec.family, 1)[0]
    start = {}
    for text in scope.starts[0]:
        spec.step(start, spec.family.call(text))
    seen, waiting = {frozenset(start.items())}, [start]
    while waiting:
        before = waiting.pop()
        for call in map(spec.family.call, scope.calls):
            step = spec.step(world := dict(before), call)
            world = {k: v for k, v in world.items() if "/" not in k or v.state == "live"}
            state = frozenset(world.items())
            if step.allowed(False) and all(map(scope.within, world.values())) and state not in seen:
                seen.add(state)
                waiting.append(world)
    assert len(explore([spec], scope, misuse=False).next) == len(seen)


def test_a_search_that_is_cut_off_says_so():
    spec = built_in("ref-overlay")
    assert explore([spec], scopes_of(spec.family, 2, reach=0.01)[1], False).extent == "to depth 4"


def test_concurrent_runs_and_damaged_files_change_no_result(monkeypatch, tmp_path):
    monkeypatch.setenv("HANDLECHECK_CACHE", str(tmp_path / "cache"))

    def run(_=None):
        return handlecheck("diff", "workmem-legacy", "workmem-overlay", "--depth", "quick").stdout

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(run, range(2))
    files = sorted(Path("cache/graphs").iterdir())
    assert len(files) >= 3
    files[0].write_bytes(b"")
    for path in files[1:]:
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)
    assert "breaks callers" in first
    assert first == second == run() == run()


def test_an_edit_to_what_a_specification_imports_is_seen():
    Path("mine.py").write_text(
        "from handlespec import built_in\nfrom answer import FLAGS\nbase = built_in('sample')\n"
        "row = base['handle']['import-flags']\n"
        "MINE = base.derive('mine', base['handle'].derive(*[row.but(gives=FLAGS)] * bool(FLAGS)))\n"
    )
    for flags, status in (("''", 0), ("'77'", 1)):
        Path("answer.py").write_text(f"FLAGS = {flags}\n")
        assert (
            handlecheck("diff", "sample", "mine.py:MINE", "--depth", "quick").returncode == status
        )


def test_a_table_written_afresh_checks_an_implementation():
    impl, spec = (
        f"python:{ROOT}/tests/commands/variants.py",
        f"{ROOT}/examples/specs/eager.py:EAGER",
    )
    words = ("test", "--against", spec, "--depth", "quick", "--impl")
    assert handlecheck(*words, f"{impl}:Eager").returncode == 0
    assert handlecheck(*words, "ctypes:ref-overlay", "-x").returncode == 1
