"""The HTML report, in a real browser."""

import os
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from command import RECORDINGS, handlecheck
from handlecheck.engine.finding import Finding
from handlecheck.report.html import render
from handlecheck.report.model import Report, Run
from handlespec import built_in
from handlespec.core.traces import read_traces
from packages import need

HOSTILE = '"></svg><img src=x onerror="document.title=1"><script>document.title=1</script>'
POOLED = [
    *(f"new h{n} dtype=float32 shape=2 kind=managed" for n in (0, 1)),
    *(f"{op} h{n}" for op in ("manage", "allocate") for n in (0, 1)),
    *("acquire", "map h0", "map h1"),
]
AGREED = ["ok"] * 7 + ["m0+0"]
OVERLAP = Finding("overlap", "h1 overlaps h0", POOLED, [*AGREED, "m0+4"], [*AGREED, "m1+0"])


@pytest.fixture(scope="module")
def browser():
    chromium = need("chromium", "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, chromium_sandbox=os.geteuid() != 0
        )


@pytest.fixture
def show(browser, tmp_path):
    """Opens report.html, which must fetch nothing and log nothing."""
    page, path, noise = browser.new_page(), tmp_path / "report.html", []
    page.on("console", lambda message: noise.append(message.text))
    page.on("pageerror", noise.append)
    page.on("request", lambda request: request.url == path.as_uri() or noise.append(request.url))

    def show(*runs, command="test", **more):
        if runs:
            path.write_text(render(Report(command, list(runs), **more)))
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert noise == []


def described(pictures):
    return [picture.get_attribute("aria-label") for picture in pictures.all()]


def test_the_overlay_diff_shows_both_sides_and_the_hidden_storage(show, tmp_path):
    words = "ref-legacy", "ref-overlay", "--depth", "quick", "--report", tmp_path / "report.html"
    assert handlecheck("diff", *words).returncode == 1
    page = show()
    assert page.inner_text("#verdict") == "differs"
    assert page.locator("article").count() >= 5
    assert page.locator(".step:not(:has(figure))").count() == 0
    step = page.locator(".step:has(rect.kept):visible").first
    assert step.locator("figcaption").all_inner_texts() == ["ref-legacy", "ref-overlay"]
    assert "h0 hides" in described(step.locator("svg"))[1]
    assert "import-overlays" in page.locator(".row.added").all_inner_texts()[1]


def test_an_overlap_is_drawn_where_the_implementation_put_it(show):
    page = show(Run("mine", "handle", "ref-overlay", calls=9, findings=[OVERLAP]))
    assert page.locator(".step svg:visible").count() == len(POOLED) + 1
    assert page.locator(".outcomes code").all_inner_texts() == ["m1+0", "m0+4"]
    assert page.locator("figure.due rect.overlap").count() == 0
    first, wrong, overlap = (
        page.locator(f"figure.seen rect.{kind}").bounding_box()
        for kind in ("points", "departs", "overlap")
    )
    assert first["x"] < wrong["x"] == overlap["x"] < first["x"] + first["width"]


def test_rows_are_coloured_by_coverage(show):
    rows = ["handle.map-owned", "handle.map-empty", "handle.map-pooled"]
    finding = replace(OVERLAP, rule="handle.map-pooled: map gives the pools block")
    page = show(
        Run("mine", "handle", "sample", findings=[finding], rows_wanted=rows, rows_reached=rows[:1])
    )
    colours = set()
    for fate, name in zip(("reached", "missed", "finding"), rows, strict=True):
        row = page.locator(f".row.{fate}")
        assert name.partition(".")[2] in row.inner_text()
        colours.add(row.evaluate("row => getComputedStyle(row).backgroundColor"))
    assert len(colours) == 3


@pytest.mark.parametrize(("command", "spec"), [("test", ""), ("verify", "ref-overlay")])
def test_a_broken_law_is_drawn_with_or_without_a_specification(show, command, spec):
    finding = replace(OVERLAP, actual=[*AGREED, "m1+0"], expected=[*AGREED, "law disjoint"])
    page = show(Run("mine", "handle", spec, findings=[finding]), command=command)
    assert "law disjoint" in page.inner_text(".outcomes")
    assert "h1 points 0 bytes into m1" in described(page.locator(".step svg"))[-1]


def test_a_run_with_no_finding_says_what_it_was(show):
    assert show(Run("mine", "aux", "acl-aux", calls=1)).inner_text("#verdict") == "agrees"
    assert show(Run("mine", "aux"), trouble="no driver").inner_text("#verdict") == "could not check"


def test_users_text_stays_text(show):
    texts = dict.fromkeys(("name", "title", "rule", "why", "output", "saved_as"), HOSTILE)
    finding = replace(OVERLAP, actual=[*AGREED, f"throws {HOSTILE}"], **texts)
    lists = {key: [HOSTILE] for key in ("coverage", "notes", "complaints")}
    run = Run(HOSTILE, "handle", "ref-overlay", (HOSTILE, HOSTILE), findings=[finding], **lists)
    page = show(run, trouble=HOSTILE)
    assert page.locator("img, script").count() == 0
    assert page.inner_text("h2") == HOSTILE
    assert HOSTILE in page.locator("figure.seen svg").text_content()


def test_the_lines_that_never_ran_are_shown_as_text(show):
    Path("mine.hpp").write_text(f"a\nb\n{HOSTILE}\nd\ne\nf\n")
    lines = {"mine.hpp": {"ran": [2], "missed": [3]}}
    page = show(Run("mine", "handle", calls=1, source_lines=lines, unchecked=["huge tensors"]))
    assert page.locator(".source .missed code").all_inner_texts() == [HOSTILE]
    assert page.locator(".source .number").all_inner_texts() == list("12345")
    assert "huge tensors" in page.inner_text(".unchecked")


ADDITIONS = {
    "references": """
        new h0 dtype=bool shape=4 kind=managed -> ok
        allocate h0 -> ok
        map h0 -> m0+0
        poke h0+1 01 -> ok
        new h1 dtype=int8 shape=scalar kind=importable -> ok
        import h1 h0+1 malloc -> true
        map h1 -> m0+1
    """,
    "inspect": """
        new h0 dtype=uint8 shape=4 kind=managed manager=1 -> ok
        manage h0 -> ok
        acquire manager=1 -> ok
        map h0 -> m0+0
        release manager=1 -> ok
        inspect h0+0 -> m0+0 freed
    """,
    "failures and descriptors": """
        buffer u0 size=64 space=dmabuf -> ok
        new h0 dtype=uint8 shape=4 kind=managed -> ok
        import h0 u0+0 dmabuf -> false
        fail size=4 -> ok
        allocate h0 -> out-of-memory
    """,
}


def finding_from(text):
    calls, outcomes = zip(
        *(line.strip().split(" -> ") for line in text.strip().splitlines()), strict=True
    )
    return Finding("f", "f", list(calls), list(outcomes), list(outcomes))


@pytest.mark.parametrize("spec", ["ref-24", ""])
@pytest.mark.parametrize("name", ADDITIONS)
def test_the_protocols_additions_are_drawn(show, name, spec):
    finding = finding_from(ADDITIONS[name])
    pictures = described(show(Run("mine", "handle", spec, findings=[finding])).locator(".step svg"))
    assert len(pictures) >= len(finding.calls) - finding.actual.count("out-of-memory")
    due = {"references": "h1 points 1 bytes into m0", "inspect": "is freed"}
    assert due.get(name, "no object points") in pictures[-1]


@pytest.mark.parametrize("name", ["ref-24", "acl-18.05", "acl-aux", "workmem-overlay"])
def test_every_family_is_drawn_with_its_freed_memory(name):
    family, findings = built_in(name).family, []
    for trace in read_traces(RECORDINGS / f"{name}.trace", family):
        outcomes = [line.outcome for line in trace.lines]
        if any(outcome.endswith(" freed") for outcome in outcomes):
            findings.append(Finding("f", "f", list(map(str, trace.calls)), outcomes, outcomes))
    for spec in (name, ""):
        page = render(Report("test", [Run("r", family.name, spec, findings=findings[:8])]))
        pictures = page.partition("<article")[2]
        assert 'class="dangling"' in pictures
        assert 'class="freed"' in pictures
