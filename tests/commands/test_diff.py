"""`diff` finds what a change did, and gates on it."""

import json
from pathlib import Path

import pytest

from command import ROOT, handlecheck
from commands.variants import target
from handlecheck import assert_no_unaccepted_changes

KEEP_IMPORT = f"{ROOT}/examples/specs/keep_import.py:KEEP_IMPORT"


def diff(old, new, *more):
    done = handlecheck("diff", old, new, "--report", "r.json", "--seed", 1, *more)
    return done, json.loads(Path("r.json").read_text())["findings"]


def told(finding):
    ops = [call.split()[0] for call in finding["calls"] if not call.startswith(("new", "buffer"))]
    return " ".join(ops), finding["expected"][-1], finding["actual"][-1]


def all_told(groups):
    return {told(found) for group in groups for found in (group, *group["consequences"])}


def of_sound_buffers(stories):
    return {story for story in stories if not story[2].endswith((" freed", " short"))}


@pytest.mark.parametrize("kind", ["", "ctypes:"])
def test_the_overlay_commit_changed_six_things(kind):
    done, groups = diff(f"{kind}ref-legacy", f"{kind}ref-overlay")
    assert done.returncode == 1
    assert {told(group): group["effect"] for group in groups} == {
        ("import", "false", "true"): "now allowed",
        ("can_import", "false", "true"): "now allowed",
        ("import_flags", "0", "1"): "changed",
        ("allocate map", "throws NullPointerException", "m0+0"): "now allowed",
        ("allocate allocate", "ok", "throws InvalidArgumentException"): "breaks callers",
        ("allocate manage", "ok", "crash abort"): "breaks callers",
    }
    assert of_sound_buffers(all_told(g for g in groups if told(g)[0] == "import")) == {
        ("import", "false", "true"),
        ("import map", "throws NullPointerException", "u0+0"),
        ("allocate import map", "m0+0", "u0+0"),
        ("import manage map", "crash abort", "u0+0"),
    }
    assert not any("null" in call for group in groups for call in group["calls"])


@pytest.mark.parametrize(
    ("old", "new"),
    [("ref-24", "ref-24"), ("acl-aux", "ctypes:acl-aux"), (target("Arena"), target("Malloc"))],
)
def test_no_difference_names_its_scope(old, new):
    done, groups = diff(old, new, "--depth", "quick", "-v")
    assert (done.returncode, groups) == (0, [])
    assert "No difference" in done.stdout
    assert "states" in done.stdout


def test_each_known_change_of_the_allocator_has_a_witness():
    throws, pool = "throws runtime_error (misuse)", "manage allocate populate"
    groups = diff("acl-18.05", "acl-23.11")[1]
    assert len(groups) <= 15
    found = all_told(groups)
    found = {(" ".join(sorted(ops.split())), *outcomes) for ops, *outcomes in found}
    for ops, *outcomes in [
        ("lock", "null", throws),
        ("allocate allocate", throws, "ok"),
        ("import allocate", throws, "ok"),
        ("import map", "u0+0", "null"),
        ("manage allocate allocate", "ok", throws),
        ("manage allocate manage allocate map", "m0+0", "null"),
        ("manage allocate manage import", "ok", "error"),
        ("manage manage", throws, "ok"),
        (f"{pool} acquire map", "m0+0", "null"),
        (f"{pool} subtensor acquire map", "m0+0", "null"),
        (f"{pool} acquire subtensor release map", "null", "m0+0"),
        ("subtensor allocate map", "undefined", "null"),
        (f"{pool} free acquire", "undefined", "ok"),
        ("import subtensor free map", "u0+0", "undefined"),
    ]:
        assert (" ".join(sorted(ops.split())), *outcomes) in found


def test_the_overlay_reaches_into_working_memory():
    found = {outcomes[1:] for outcomes in all_told(diff("workmem-legacy", "workmem-overlay")[1])}
    assert {("throws NullPointerException", "m0+0"), ("m0+0", "m0+0 freed")} <= found


def test_two_builds_differ_where_no_specification_foresees_it():
    groups = diff("ctypes:ref-overlay", target("ShallowAndDeep"), "--depth", "quick")[1]
    assert {group["calls"][-1].split()[0] for group in groups} >= {"import_flags", "map"}


def test_a_change_to_misuse_alone_shows_only_when_asked_for():
    def touched(*more):
        return {group["actual"][-1] for group in diff("ref-overlay", "ref-24", *more)[1]}

    assert touched() == {"ok"}
    assert "throws RuntimeException (misuse)" in touched("--misuse")


def test_a_proposed_change_shows_its_whole_effect():
    stories = of_sound_buffers(all_told(diff("ref-overlay", KEEP_IMPORT)[1]))
    assert {story[1:] for story in stories} == {
        ("throws NullPointerException", "u0+0"),
        ("m0+0", "u0+0"),
        ("crash abort", "u0+0"),
    }


def test_the_gate_passes_listed_changes_and_fails_others_and_those_that_have_gone():
    gate = ("diff", "ref-legacy", "ref-overlay", "--accept", "ok")
    assert handlecheck("diff", "ref-legacy", "ref-overlay", "--write-accept", "ok").returncode == 0
    written = Path("ok").read_text()
    saved = "\ufeff" + written.replace("\n", "  # rôle ✓\r\n").replace("    ", "\t")
    Path("ok").write_bytes(saved.replace("allocate h0", "ALLOCATE  h0").encode())
    assert handlecheck(*gate).returncode == 0
    assert_no_unaccepted_changes("ref-legacy", "ref-overlay", "ok")
    with pytest.raises(AssertionError, match=r"\[now allowed\] After import, map"):
        assert_no_unaccepted_changes("ref-legacy", KEEP_IMPORT, "ok")
    merged = handlecheck("diff", "ref-overlay", "ref-overlay", "--accept", "ok")
    assert merged.returncode == 0, merged.stdout
    gone = handlecheck("diff", "ref-legacy", "ref-legacy", "--accept", "ok")
    assert (gone.returncode, "no longer happens" in gone.stdout) == (1, True)
    Path("ok").write_text(written.rpartition("\nchange ")[0])
    assert handlecheck(*gate).returncode == 1


def test_an_entry_does_not_swallow_the_same_change_for_other_arguments():
    Path("lax.py").write_text(
        "from handlespec import *\n"
        "overlay = built_in('ref-overlay')\n"
        "row = overlay['handle']['can-import-misaligned']\n"
        "managed = guard(lambda ctx: not ctx.me.importable)\n"
        "rows = row.but(when=(*row.when, ~managed)), "
        "row.but(name='lax', when=(*row.when, managed), gives=TRUE)\n"
        "LAX = overlay.derive('lax', overlay['handle'].derive(*rows))\n"
    )
    handlecheck("diff", "ref-legacy", "ref-overlay", "--write-accept", "ok")
    assert handlecheck("diff", "ref-legacy", "lax.py:LAX", "--accept", "ok").returncode == 1


def test_writing_again_keeps_the_users_notes():
    handlecheck("diff", "ref-legacy", "ref-overlay", "--write-accept", "ok")
    Path("ok").write_text(Path("ok").read_text().replace("0 => 1", "0 => 1  # agreed on Monday"))
    before = Path("ok").read_text()
    handlecheck("diff", "ref-legacy", KEEP_IMPORT, "--write-accept", "ok")
    assert Path("ok").read_text().startswith(before)
    assert handlecheck("diff", "ref-legacy", KEEP_IMPORT, "--accept", "ok").returncode == 0
    handlecheck("diff", "ref-legacy", "ref-legacy", "--write-accept", "ok")
    assert "agreed on Monday" in Path("ok").read_text()
    assert handlecheck("diff", "ref-legacy", "ref-legacy", "--accept", "ok").returncode == 0


def test_saved_witnesses_have_the_outcomes_of_new_and_markdown_lists_the_groups():
    handlecheck("diff", "ref-legacy", "ref-overlay", "--save-traces", "t", "--report", "r.md")
    paths = list(Path("t").iterdir())
    assert handlecheck("validate", *paths, "--against", "ref-overlay").returncode == 0
    assert (
        f"{len(paths)} disagree"
        in handlecheck("validate", *paths, "--against", "ref-legacy").stdout
    )
    assert Path("r.md").read_text().count("\n#### ") == 6


def test_a_large_scope_gives_the_same_changes_whoever_explores_it(monkeypatch):
    """Another process, then the cache that it filled, and then this one, with no cache to share."""
    Path("a file").touch()
    outputs = []
    for cache in ("cache", "cache", "a file/cache"):
        monkeypatch.setenv("HANDLECHECK_CACHE", str(Path(cache).absolute()))
        outputs.append(
            handlecheck("diff", "ref-legacy", "ref-overlay", "--objects", 3, "-v").stdout
        )
    assert "87,728 states, complete" in outputs[0] and "6 changes" in outputs[0]
    assert outputs[0] == outputs[1] == outputs[2]
