"""The recordings of the real C++ settle what is right."""

import random
import re
from pathlib import Path

import pytest

from command import RECORDED, RECORDINGS, handlecheck
from handlecheck.model.matcher import Matcher
from handlecheck.model.recording import steps_of, validate
from handlespec import built_in
from handlespec.catalog import specs_of
from handlespec.core.outcomes import Pointer, read_bytes
from handlespec.core.traces import read_traces


def recording(name):
    return RECORDINGS / f"{name}.trace"


def calls_and_outcomes(text):
    return [line for line in text.splitlines() if "->" in line and not line.startswith("#")]


@pytest.mark.parametrize("name", RECORDED)
def test_a_specification_predicts_every_line(name):
    done = handlecheck("validate", recording(name), "--against", name)
    outcomes = len(calls_and_outcomes(recording(name).read_text()))
    assert (done.returncode, f"{outcomes:,} outcomes: all agree" in done.stdout) == (0, True)


@pytest.mark.parametrize("name", RECORDED)
def test_an_implementation_reproduces_every_line(name):
    done = handlecheck("replay", recording(name), "--impl", f"ctypes:{name}")
    written = calls_and_outcomes(recording(name).read_text())
    replayed = calls_and_outcomes(done.stdout)
    assert done.returncode == 0
    assert [line.split("->")[1] for line in replayed] == [line.split("->")[1] for line in written]


@pytest.mark.parametrize("name", RECORDED)
def test_a_recording_fits_no_sibling(name):
    family = built_in(name).family
    traces = list(read_traces(recording(name), family))
    fits = [s.name for s in specs_of(family.name) if not any(validate(s, t.lines) for t in traces)]
    assert [each for each in fits if each in RECORDED] == [name]


@pytest.mark.parametrize("words", [["validate", "--against", ""], ["replay", "--impl", "ctypes:"]])
def test_each_disagreement_is_named_with_its_line_and_both_outcomes(words):
    path = recording("ref-legacy")
    done = handlecheck(words[0], path, words[1], words[2] + "ref-overlay")
    named = re.findall(rf"^{re.escape(str(path))}:(\d+): (.*)", done.stdout + done.stderr, re.M)
    lines = path.read_text().splitlines()
    assert done.returncode == 1
    assert len(named) > 20
    for number, message in named:
        call, outcome = lines[int(number) - 1].split(" -> ")
        assert message.startswith(call[:30])
        assert outcome[:30] in message


def tellable(line, earlier):
    """Outcomes that a caller could tell from the recorded one."""
    outcome, others = line.outcome, ["throws Unheard", "crash bus"]
    place, *marks = outcome.split()
    if line.call.op.returns is read_bytes and re.fullmatch("[0-9a-f]+", outcome):
        others += [outcome[:-1] + "01"[outcome[-1] == "0"], outcome + "00"]
    elif re.fullmatch(r"[um]\d+[+-]\d+", place):
        others += ["null", "wild", "u99+0"]
        others += [f"{place} {mark}" for mark in ("freed", "short") if not marks]
        others += [outcome.replace(" freed", "")] * (place[0] == "u" and "freed" in marks)
        if place[0] == "u" or any(e.call == line.call and e.outcome == outcome for e in earlier):
            others.append(" ".join([re.sub(r"\d+$", lambda n: str(int(n[0]) + 1), place), *marks]))
    else:
        swap = {"true": "false", "false": "true", "clean": "leak", "leak": "clean", "null": "m9+0"}
        others.append(str(int(outcome) + 1) if outcome.isdigit() else swap.get(outcome, "clean"))
    return others


@pytest.mark.parametrize("name", RECORDED)
def test_any_one_changed_outcome_is_named(name):
    spec, rng, tried = built_in(name), random.Random(1), 0
    for trace in read_traces(recording(name), spec.family):
        for at, (step, _) in enumerate(steps_of(spec, trace.lines, Matcher())):
            line, due = trace.lines[at], step.outcome
            if isinstance(due, Pointer) and not due.extent:
                continue  # An empty tensor may lie anywhere, or nowhere.
            changed = line._replace(outcome=rng.choice(tellable(line, trace.lines[:at])))
            found = validate(spec, [*trace.lines[:at], changed, *trace.lines[at + 1 :]])
            assert found, (changed, line)
            assert found.failure.lines[-1].number == line.number, (changed, line)
            tried += 1
    assert tried > 2900


def test_replay_records_a_script_and_differs_only_if_a_written_outcome_is_lost():
    script = "new h0 dtype=uint8 shape=1 kind=managed\nmanage h0\nmanage h0\nunmap h0"
    Path("a.trace").write_text(script)
    done = handlecheck("replay", "a.trace", "--impl", "ctypes:ref-overlay")
    assert (done.returncode, done.stdout.split("\n")[3]) == (0, "manage h0 -> crash abort")
    Path("a.trace").write_text(f"{script} -> ok")
    done = handlecheck("replay", "a.trace", "--impl", "ctypes:ref-overlay")
    assert (done.returncode, done.stderr.startswith("a.trace:3: ")) == (1, True)
