import json
from functools import cache
from pathlib import Path

import pytest

from command import handlecheck
from handlecheck.engine.replay import play
from handlecheck.options import Options
from handlecheck.targets.target import Target
from handlecheck.verify.search import verify
from handlespec import Row, built_in, guard


@cache
def verified(name):
    return verify(name, built_in(name), Options())


@pytest.mark.parametrize(
    ("spec", "law", "duty", "ending", "length"),
    [
        ("sample", "refusal-changes-nothing", "", "m0+0", 6),
        ("sample", "live-tensors-are-disjoint", "allocate-once", "m0+0", 13),
        ("sample", "no-leak", "manage-before-allocate", "leak", 4),
        ("sample", "no-leak", "lend-a-fit-buffer", "leak", 4),
        ("sample", "no-leak", "acquire-and-release-in-turn", "leak", 5),
        ("sample", "no-short-mapping", "plan-before-acquire", "m0+0 short", 7),
        ("acl-23.11", "no-dangling-mapping", "keep-parent-alive", "undefined", 6),
        ("workmem-overlay", "no-dangling-mapping", "touch-while-acquired", "m0+0 freed", 7),
        ("workmem-overlay", "no-double-free", "allocator-succeeds", "fault double-free", 8),
    ],
)
def test_a_known_hazard_is_rediscovered(spec, law, duty, ending, length):
    assert any(
        (finding.expected[-1], finding.actual[-1]) == (f"law {law}", ending)
        and (duty in finding.why if duty else "caller" not in finding.why)
        and len(finding.calls) <= length
        for finding in verified(spec).findings
    )


@pytest.mark.parametrize("spec", ["sample", "acl-23.11", "workmem-overlay"])
def test_each_witness_replays_and_no_row_is_dead(spec):
    run = verified(spec)
    assert run.complaints == []
    with Target(f"ctypes:{spec}", in_process=True) as target:
        for finding in run.findings:
            defined = [outcome for outcome in finding.actual if outcome != "undefined"]
            calls = list(map(target.offer.family.call, finding.calls[: len(defined)]))
            assert [line.outcome for line in play(target, calls).lines] == defined


def test_a_fault_put_into_a_table_is_refuted_and_a_dead_row_is_named():
    @guard
    def huge(ctx):
        return ctx.me.size > 1 << 29

    overlay = built_in("ref-overlay")
    table = overlay["handle"]
    unmaps = table["unmap"].but(when=~huge), Row("unmap-huge", "unmap", "alive", huge)
    leaky = overlay.derive("leaky", table.derive(table["destroy"].but(does=None), *unmaps))
    run = verify("leaky", leaky, Options(objects=1))
    assert "no-leak: REFUTED" in run.notes
    (leak,) = (finding for finding in run.findings if finding.actual[-1] == "leak")
    assert [call.split()[0] for call in leak.calls] == ["new", "allocate", "end"]
    assert run.complaints == ["dead row: no call in scope reaches handle.unmap-huge"]


def test_the_command_states_its_scope_and_saves_its_witnesses():
    done = handlecheck("verify", "ref-overlay", "--save-traces", "out", "--report", "r.json")
    assert done.returncode == 1
    assert "no-leak: proved, complete; also for any caller, complete" in done.stdout
    assert "refusal-changes-nothing: REFUTED" in done.stdout
    saved = list(Path("out").iterdir())
    assert len(saved) == len(json.loads(Path("r.json").read_text())["findings"])
    assert handlecheck("replay", *saved, "--impl", "ctypes:ref-overlay").returncode == 0
