"""What the manual shows is what happens."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from command import ROOT, handlecheck
from handlecheck.cli.parser import parse
from packages import actionlint, cpuref_target, need

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
#: These install things, run the whole suite, or need a board or a file of the reader's own.
NOT_RUN = re.compile(r"\b(make |apt |ssh |adb |aarch64|python -m benchmarks)|kit\.include_dir")


def blocks(page, *languages):
    return re.findall(rf"^```(?:{'|'.join(languages)})\n(.*?)^```", page.read_text(), re.M | re.S)


def shell(command, folder):
    """Returns the output, and the folder that the command ends in."""
    if re.search(r"cmake|c\+\+", command):
        need("cmake", "cmake")
        need("c++", "g++")
    if "armnn" in command:
        cpuref_target()
        need("/usr/include/doctest", "doctest-dev")
    status = int((re.findall(r"# exit (\d)", command) or [0])[0])
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", f"{command}\nstatus=$?; pwd; exit $status"],
        cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True,
    )  # fmt: skip
    assert done.returncode == status, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout, Path(done.stdout.splitlines()[-1])


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(not NOT_RUN.search(b) for b in blocks(page, "sh"))],
    ids=lambda page: page.stem,
)  # fmt: skip
def test_the_commands_of_a_page_end_as_it_says(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    folder = tmp_path
    for block in blocks(page, "sh"):
        for command in () if NOT_RUN.search(block) else block.replace("\\\n", "").splitlines():
            _, folder = shell(command, folder)
    if page.stem == "gating":
        names = {}
        exec(blocks(page, "python")[0], names)
        names["test_only_the_intended_changes"]()


@pytest.mark.parametrize("block", blocks(ROOT / "README.md", "console"), ids=["test", "diff"])
def test_the_readme_shows_real_output(block, tmp_path):
    command, _, shown = block.partition("\n")
    output, _ = shell(command.removeprefix("$ "), tmp_path)
    for excerpt in shown.split("...\n"):
        assert excerpt in output


def test_the_example_trace_and_accept_entry_are_true():
    Path("a.trace").write_text(blocks(ROOT / "docs/traces.md", "trace")[0])
    assert handlecheck("validate", "a.trace", "--against", "ref-overlay").returncode == 0
    Path("ok").write_text(blocks(ROOT / "docs/gating.md", "accept")[0])
    done = handlecheck("diff", "ref-legacy", "ref-overlay", "--accept", "ok", "-v")
    assert "[changed, accepted] With kind=managed, import_flags" in done.stdout


def test_the_workflow_passes_actionlint_and_its_commands_are_ours():
    (workflow,) = blocks(ROOT / "docs/gating.md", "yaml")
    Path("gate.yml").write_text(workflow)
    done = subprocess.run([actionlint(), "gate.yml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    Path("handlecheck.toml").write_text(blocks(ROOT / "docs/projects.md", "toml")[0])
    diff, test = (parse(line.split()) for line in re.findall("run: handlecheck (.*)", workflow))
    assert (diff.old, diff.new, test.impl, test.others) == ("git:HEAD^", "build:.", "build:.", [])


def test_the_example_specification_is_shown_whole_and_removes_its_hazard():
    example = ROOT / "examples/specs/keep_import.py"
    assert example.read_text().endswith(blocks(ROOT / "docs/specifications.md", "python")[0])
    assert "refusal-changes-nothing: REFUTED" in handlecheck("verify", "ref-overlay").stdout
    assert (
        "refusal-changes-nothing: proved" in handlecheck("verify", f"{example}:KEEP_IMPORT").stdout
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    links = re.findall(r"[^[]\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_reference_names_every_command_and_option():
    reference = (ROOT / "docs/commands.md").read_text()
    commands = re.findall(r"^    (\w+) ", handlecheck("--help").stdout, re.M)
    helps = "".join(
        handlecheck(command, "--help").stdout for command in ("test", "diff", "validate")
    )
    options = re.findall(r"^  (--[\w-]+)", helps, re.M)
    assert len(commands) > 10
    assert len(options) > 10
    assert [word for word in commands if f"`handlecheck {word}" not in reference] == []
    assert [word for word in options if word not in reference] == []
