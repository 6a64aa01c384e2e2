"""`handlecheck show`, and the tables in the manual."""

import os
import re

import pytest

from command import handlecheck
from family_pages import PAGES, TABLES, refreshed
from handlecheck.report.rows import machines
from handlecheck.show.diagrams import as_dot, as_mermaid
from handlespec import built_in
from handlespec.catalog import SPEC_NAMES

HOSTILE = '[red]"]|\\<b>\n\x1b[2J'
MINE = f"""
from handlespec import built_in
from handlespec.core.table import Row

BASE = built_in("ref-overlay")
ROW = Row({HOSTILE!r}, "unmap", "alive", gives={HOSTILE!r}, then="destroyed")
MINE = BASE.derive({HOSTILE!r}, BASE["handle"].derive(ROW, without=["unmap"]))
"""


def show(*words):
    done = handlecheck("show", *words, env=os.environ | {"COLUMNS": "80"})
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_table_fits_80_columns_and_marks_changes_without_colour():
    text = show("ref-legacy", "ref-overlay")
    assert max(map(len, text.splitlines())) <= 80
    assert "\x1b" not in text
    marked = set(re.findall(r"^ ([-+~<]) +(\S+)", text, re.MULTILINE))
    assert {("+", "import-misaligned-uncovers"), ("-", "allocate-importable")} <= marked
    assert {("<", "allocate"), ("~", "allocate")} <= marked
    assert not {name for _, name in marked} & {"unmap", "import", "acquire"}


@pytest.mark.parametrize("name", SPEC_NAMES)
def test_diagrams_have_an_arrow_for_every_edge_and_no_other(name):
    spec = built_in(name)
    edges = {(source, target) for table in spec.tables for _, source, target in table.edges}
    for draw, arrow in ((as_mermaid, r"-->\|.*\|"), (as_dot, "->")):
        text = draw(machines(spec))
        states = dict(re.findall(r'^ +(t\d+s\d+)\W+(?:label=")?([\w-]+)"\]', text, re.MULTILINE))
        ends = re.findall(rf"(t\d+s\d+) {arrow} (t\d+s\d+)", text)
        assert {(states[source], states[target]) for source, target in ends} == edges


def test_diagrams_of_two_versions_mark_only_what_changed():
    text = show("ref-legacy", "ref-overlay", "--format", "dot")
    owned, over = (re.search(rf'(\w+) \[label="{s}"', text)[1] for s in ("owned", "over-owned"))
    assert re.search(rf'{owned} -> {over} \[label="\(added\)\\nimport .*color=', text)
    assert "color" not in text.partition('label="manager"')[2]
    assert "linkStyle" in show("ref-legacy", "ref-overlay", "--format", "mermaid")


@pytest.mark.parametrize(
    ("form", "text"),
    [
        ("table", '[red]"]|\\<b>??[2J'),
        ("markdown", r'\[red\]"\]\|\\\<b\> ?\[2J'),
        ("mermaid", "[red]#34;]#124;#92;#60;b#62;#63;#63;[2J"),
        ("dot", r"[red]\"]|\\<b>??[2J"),
    ],
)
def test_names_from_a_users_specification_stay_text(tmp_path, form, text):
    (tmp_path / "mine.py").write_text(MINE)
    shown = show(f"{tmp_path}/mine.py:MINE", "--format", form)
    assert text in shown
    assert "\x1b" not in shown


def test_versions_of_two_families_are_refused():
    done = handlecheck("show", "sample", "acl-aux")
    assert done.returncode == 2
    assert "of the aux family" in done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_manuals_tables_are_current(page):
    text = page.read_text()
    stale = text != refreshed(text)
    assert not stale, f"{page.name} is stale: run `python tests/family_pages.py`"


def test_the_manual_has_every_specification():
    listed = {found[2] for page in PAGES for found in TABLES.finditer(page.read_text())}
    assert listed == set(SPEC_NAMES)
