"""Each broken variant goes wrong on its trigger, so a search that misses it is at fault."""

import signal

import pytest

from system.wire import run, variant

NEW = "new h0 dtype=float32 shape=2 kind=managed"
MAPPED = f"{NEW}; allocate h0; map h0"
LENT = f"buffer u0 size=64; {NEW}"


@pytest.mark.parametrize("behaviour, status", [("segfault", -signal.SIGSEGV), ("exit", 3)])
def test_a_variant_ends_the_process(behaviour, status):
    assert run(variant(behaviour), MAPPED).returncode == status


def test_the_unstable_variant_is_wrong_only_once(tmp_path):
    target = f"{variant('unstable')} {tmp_path / 'marker'}"
    assert [run(target, MAPPED).replies[-1] == "null" for _ in range(2)] == [True, False]


@pytest.mark.parametrize(
    "behaviour, script, wrong",
    [
        (
            "third-import-ignored",
            f"{LENT}; {'import h0 u0+0 malloc;' * 2} import h0 u0+4 malloc; map h0",
            "u0+0",
        ),
        ("second-acquire-lost", f"{NEW}; manage h0; acquire; release; acquire; map h0", "null"),
        (
            "refusal-wipes-storage",
            f"""{LENT}; allocate h0; copy_in h0 {"01" * 8}; import h0 u0+0 malloc;
            import h0 u0+1 malloc; copy_out h0""",
            "00" * 8,
        ),
    ],
)
def test_a_deep_fault_shows_only_at_the_last_call(behaviour, script, wrong):
    broken, correct = (run(variant(name), script).replies for name in (behaviour, "correct"))
    assert broken[:-1] == correct[:-1]
    assert broken[-1] == wrong != correct[-1]
