"""Verdicts, titles and summaries, in each form of report."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from handlecheck.engine.finding import Finding
from handlecheck.engine.titles import title_of
from handlecheck.model.failure import Failure, symptom_of
from handlecheck.report.files import as_html, as_json, as_junit, as_markdown
from handlecheck.report.github import annotations
from handlecheck.report.model import Report, Run
from handlecheck.report.summary import report_text
from handlespec import built_in
from handlespec.core.traces import Line

NEW = "new h0 dtype=uint8 shape=2 kind=managed"
FLAGS = Finding("flags", "the flags differ", [NEW, "import_flags h0"], ["ok", "1"], ["ok", "0"])
PASS = Run("mine against sample", "handle", "sample", calls=9, checked=4)
DIFF = replace(PASS, title="old => new", spec="", sides=("ctypes:sample", "ctypes:ref-24"))


def text_of(run, verbose=False, **changes):
    return report_text(Report("test", [replace(run, **changes)], 7), verbose)


def title(calls, due, seen, side="expected", why="", law_due=""):
    made = list(map(built_in("ref-24").family.call, [NEW, *calls]))
    lines = [*(Line(call, "ok") for call in made[:-1]), Line(made[-1], seen)]
    symptom = symptom_of(made[-1].op, due, seen, why)
    return title_of(Failure(made, lines, [due], symptom, due=law_due), [], side)


@pytest.mark.parametrize(
    ("arguments", "sentence"),
    [
        ((["import_flags h0"], "0", "1"), "import_flags returns 1, but should return 0"),
        (
            (["manage h0", "allocate h0", "map h0"], "m0+0", "crash segv"),
            "After manage and allocate, map segfaults, but should return own memory",
        ),
        (
            (["map h0"], "throws Empty", "m0+0 freed", "before"),
            "map now returns own memory that is freed; it used to throw Empty",
        ),
        ((["copy_out h0"], "1122", "1100"), "copy_out returns 00 in byte 1, but should return 22"),
        (
            (["end"], "clean", "leak"),
            "destroying everything leaks memory, but should free everything",
        ),
        (
            (["allocate h0"], "law valid-calls-succeed", "hang", "expected", "it is valid", "ok"),
            "allocate hangs, but should succeed: it is valid",
        ),
        (
            (["map h0"], "law map-is-usable", "null", "expected", "it has storage", "an address"),
            "map returns null where an address is due: it has storage",
        ),
    ],
)
def test_a_title_says_what_happened_and_what_was_due(arguments, sentence):
    assert title(*arguments) == sentence


@pytest.mark.parametrize("run", [PASS, DIFF], ids=["test", "diff"])
def test_a_pass_takes_twelve_lines_and_says_first_what_was_not_checked(run):
    unchecked = [f"matter {n}: {'word ' * 40}" for n in range(6)]
    more = {"coverage": ["a scope"] * 30, "notes": ["a note"], "unchecked": unchecked}
    lines = text_of(run, findings=[replace(FLAGS, accepted=True)], **more).splitlines()
    assert len(lines) <= 12
    assert lines[0].endswith("1 accepted")
    assert lines[1].startswith("  not checked: matter 0")
    assert all(f"matter {n}" in "".join(lines) for n in range(6))
    assert "a scope" not in "".join(lines)
    assert "a note" in text_of(run, verbose=True, **more)
    assert len(text_of(run, unchecked=unchecked * 5).splitlines()) <= 12


@pytest.mark.parametrize(("command", "run"), [("test", PASS), ("diff", DIFF)])
def test_a_gap_is_could_not_check_in_every_report(command, run):
    gapped = replace(run, gaps=["map never gave memory"], findings=[replace(FLAGS, accepted=True)])
    report = Report(command, [gapped])
    assert report.status == 2
    assert json.loads(as_json(report))["verdict"] == "could not check"
    for text in (report_text(report), as_markdown(report), as_html(report), *annotations(report)):
        assert "could not check" in text
        assert "map never gave memory" in text
        assert "agrees" not in text and "No difference" not in text
    assert ElementTree.fromstring(as_junit(report)).find(".//error").text == "map never gave memory"
    assert Report(command, [replace(gapped, findings=[FLAGS])]).status == 1


def test_a_run_that_was_cut_short_is_not_headed_agrees():
    assert "agrees" not in report_text(Report("test", [PASS], trouble="interrupted"))


def test_a_loop_is_folded_and_the_last_call_is_shown():
    calls = [NEW, *["acquire", "map h0", "release"] * 500, "map h0"]
    outcomes = ["ok", *(each for n in range(500) for each in ("ok", f"m{n}+0", "ok")), "null"]
    finding = Finding("loop", "a title", calls, outcomes, [*outcomes[:-1], "m0+0"])
    for run in (PASS, DIFF):
        text = text_of(run, findings=[finding])
        assert "... those 3 calls 499 more times, with other numbers" in text
        assert "null" in text
        assert len(text.splitlines()) < 16
    assert "1502  map h0 -> null" in text_of(PASS, findings=[finding])
    assert (
        as_html(Report("test", [replace(PASS, findings=[finding])])).count('<tr class="step') == 6
    )


def test_an_accepted_cause_does_not_hide_a_new_consequence():
    new = replace(FLAGS, name="new", title="a new matter", cause="flags")
    text = text_of(DIFF, findings=[replace(FLAGS, accepted=True), new])
    assert "1. a new matter" in text
    assert "the flags differ" not in text


def test_users_text_stays_text_in_junit_and_in_annotations():
    hostile = replace(FLAGS, title="a,b::c\n::warning::%0A<&\x1b", output="\0]]>\n::error::x")
    report = Report("diff", [replace(DIFF, findings=[hostile])])
    suite = ElementTree.fromstring(as_junit(report))[0]
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert "]]>" in suite.find(".//failure").text
    (line,) = annotations(report)
    assert line.startswith("::error title=a%2Cb%3A%3Ac%0A%3A%3Awarning%3A%3A%250A")
    assert "\n" not in line


def test_a_family_that_is_not_at_hand_is_reported_without_pictures():
    finding = Finding("f", "a title", ["retain t0"], ["crash abort"], ["ok"])
    for family in ("theirs", "handle"):
        page = as_html(Report("diff", [replace(DIFF, family=family, findings=[finding])]))
        assert "<code>retain t0</code>" in page
        assert 'class="memory"' not in page
