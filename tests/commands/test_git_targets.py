"""`git:REV`, the working tree, and `bisect`, on scratch repositories."""

import os
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from command import handlecheck
from handlecheck.project.git import Repository
from handlecheck.project.history import first_bad_commit
from handlecheck.targets.schemes import built, command_of
from handlespec import InputError
from packages import need
from scratch_repository import FLAGS_TRACE, commit, git, make_project


@pytest.fixture
def builds(monkeypatch, tmp_path):
    need("git", "git")
    return make_project(monkeypatch, tmp_path)


def append(name, text):
    Path(name).write_text(Path(name).read_text() + text)


def set_build(command):
    Path("handlecheck.toml").write_text(f"build = '''{command}'''")


def everything_here():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_a_revision_is_compared_with_the_working_tree_and_neither_is_touched(builds, tmp_path):
    commit("ref-legacy")
    Path("version").write_text("sample")
    git("add", "version")
    Path("version").write_text("ref-overlay")
    before, summary = everything_here(), tmp_path / "summary"
    summary.write_text("an earlier step\n")
    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    done = handlecheck("diff", "git:main", "--junitxml", "../junit", env=os.environ | github)
    assert done.returncode == 1
    assert "import_flags h0 -> 0  =>  1" in done.stdout
    assert everything_here() == before
    assert sorted(builds()) == ["ref-legacy", "ref-overlay"]
    changes = int(re.search(r"^(\d+) changes", done.stdout, re.M)[1])
    assert len(re.findall("^::error title=", done.stdout, re.M)) == changes
    assert len(ElementTree.parse("../junit").findall(".//failure")) == changes
    assert summary.read_text().startswith("an earlier step\n## handlecheck diff: differs")


def test_the_gate_survives_the_merge_of_an_accepted_change(builds):
    commit("ref-20.08")
    Path("version").write_text("ref-legacy")
    append("handlecheck.toml", "[diff]\nbase = 'git:main'\naccept = 'intended.accept'\n")
    assert handlecheck("diff", "--write-accept", "intended.accept").returncode == 0
    assert "\nchange " in Path("intended.accept").read_text()
    commit("ref-legacy")
    done = handlecheck("diff")
    assert (done.returncode, done.stdout.splitlines()[0]) == (
        0,
        "No difference: git:main => build:.",
    )


def test_a_revision_goes_wherever_a_target_does_and_the_working_tree_is_the_default(builds):
    commit("ref-legacy")
    Path("version").write_text("ref-overlay")
    Path("deeper").mkdir()
    assert handlecheck("replay", "flags.trace", "--impl", "git:HEAD").returncode == 0
    assert handlecheck("replay", "../flags.trace", cwd="deeper").returncode == 1
    assert handlecheck("test", "flags.trace", "--impl", "git:HEAD").returncode == 0
    assert handlecheck("test", "flags.trace").returncode == 1
    assert builds() == ["ref-legacy", "ref-overlay"]


def test_a_build_is_kept_until_something_that_goes_into_it_changes(builds, monkeypatch):
    commit("ref-legacy")

    def is_rebuilt():
        count = len(builds())
        command_of("git:main")
        return len(builds()) > count

    assert is_rebuilt()
    Path("report.md").write_text("## handlecheck diff: agrees")
    assert not is_rebuilt()
    Path("notes.md").write_text("The build might read this.")
    assert is_rebuilt()
    append("handlecheck.toml", "adapter = ['adapter.sh']\n")
    assert is_rebuilt()
    Path("version").write_text("sample")
    assert not is_rebuilt()
    append("adapter.sh", "# edited\n")
    assert is_rebuilt()
    monkeypatch.setenv("CXXFLAGS", "-DNDEBUG")
    assert is_rebuilt()
    Path(command_of("git:main")[0]).write_text("damaged")
    assert is_rebuilt()
    commit("sample")
    assert is_rebuilt()


def test_the_working_tree_is_rebuilt_for_a_file_that_git_ignores_or_that_lies_outside(builds):
    commit("ref-legacy")
    Path(".gitignore").write_text("generated/")
    for name in ("generated/part", "../part"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("old ")
    set_build(
        'cat generated/part ../part > "$HANDLECHECK_OUT/driver"; chmod +x "$HANDLECHECK_OUT"/*'
    )
    for name, due in (("", "old old "), ("generated/part", "new old "), ("../part", "new new ")):
        if name:
            Path(name).write_text("new ")
        assert Path(command_of("build:.")[0]).read_text() == due


def test_two_builds_run_side_by_side(builds, tmp_path):
    commit("one")
    Path("version").write_text("two")
    (tmp_path / "met").mkdir()
    set_build("""
        install adapter.sh "$HANDLECHECK_OUT/driver"
        cd "$(dirname "$BUILDS")/met"
        touch "$(cat "$HANDLECHECK_SOURCE/version")"
        timeout 20 sh -c 'until [ -f one -a -f two ]; do sleep 0.02; done'
    """)
    with built("git:main", "build:."):
        assert command_of("git:main") != command_of("build:.")


def test_a_failed_build_is_status_2_with_the_compilers_last_lines(builds):
    commit("broken")
    Path("version").write_text("sample")
    Path("r.json").write_text('{"command": "diff", "verdict": "agrees"}')
    done = handlecheck("diff", "git:main", "--report", "r.json")
    assert (done.returncode, done.stdout) == (2, "")
    assert "git:main: the build failed" in done.stderr
    assert done.stderr.endswith("| handle.cpp:7: error: no member named Map\n")
    assert '"verdict": "could not check"' in Path("r.json").read_text()


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("true", "left no executable"),
        ('false\ninstall adapter.sh "$HANDLECHECK_OUT/driver"', "failed with status 1"),
    ],
)
def test_a_build_that_only_seems_to_succeed_is_refused(builds, command, complaint):
    commit("sample")
    set_build(command)
    with pytest.raises(InputError, match=complaint):
        command_of("git:main")


def test_a_driver_that_owes_nothing_to_the_revision_is_refused(builds):
    commit("sample")
    os.utime("version", (0, 1))
    if not (Path("version").read_text() and Path("version").stat().st_atime):
        pytest.skip("this file system keeps no access times")
    set_build(f'cp {shutil.which("true")} "$HANDLECHECK_OUT/driver"')
    with pytest.raises(InputError, match="read no file under"):
        command_of("git:main")


@pytest.mark.parametrize("name", ["--output=made", "-h", "$(touch made)", "^main", "main~1..main"])
def test_a_revisions_name_stays_text(builds, name):
    commit("sample")
    commit("sample")
    with pytest.raises(InputError, match="no commit"):
        command_of(f"git:{name}")
    assert not Path("made").exists()


def test_a_revision_has_its_submodules_and_the_files_that_an_archive_omits(builds, tmp_path):
    git("clone", "-q", ".", "../library")
    Path("../library/part").write_text("first")
    git("-C", "../library", "add", "part")
    git("-C", "../library", "commit", "-qm", "first")
    git(
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "-q",
        "add",
        tmp_path / "library",
        "third/lib",
    )
    Path(".gitattributes").write_text("version export-ignore\n")
    git("add", ".gitattributes")
    revision = commit("sample")
    Path("third/lib/part").write_text("edited")
    Repository.around(Path()).extract(revision, tmp_path / "out")
    assert (tmp_path / "out/version").read_text() == "sample"
    assert (tmp_path / "out/third/lib/part").read_text() == "first"


def test_bisect_names_the_commit_and_skips_those_that_do_not_build(builds):
    versions = ["ref-legacy", "ref-legacy", "ref-overlay", "broken", "ref-overlay", "ref-overlay"]
    commits = [commit(version, f"number {n}") for n, version in enumerate(versions)]
    # As a diff saves it: the new outcome is written, and the old one is in a comment.
    Path("saved.trace").write_text(FLAGS_TRACE.replace("-> 0", "-> 1  # expected: 0"))
    before = everything_here()
    for name in ("flags.trace", "saved.trace"):
        done = handlecheck("bisect", name, commits[0], "main")
        assert (done.returncode, done.stdout) == (0, f"{commits[2]} number 2\n")
        assert "skipped number 3" in re.sub(" +", " ", done.stderr)
    assert everything_here() == before


def test_bisect_does_not_guess(builds):
    commits = list(
        map(commit, ["ref-legacy", "ref-legacy", "broken", "ref-overlay", "ref-overlay"])
    )
    for good, bad, said in [
        (1, 3, f"(?s)one of these.*{commits[3]}.*{commits[2]}"),
        (0, 1, "still holds"),
        (3, 4, "fails already"),
    ]:
        done = handlecheck("bisect", "flags.trace", commits[good], commits[bad])
        assert (done.returncode, done.stdout) == (2, "")
        assert re.search(said, done.stderr)


def test_bisection_finds_any_commit_of_a_history_with_merges(builds):
    root = commit("sample")
    for side in "ab":
        git("checkout", "-qb", side, root)
        for _ in range(3):
            commit(side)
        git("checkout", "-q", "main")
        commit("main")
        git("merge", "-q", "-s", "ours", "-m", "merge", side)
    repository, tip = Repository.around(Path()), git("rev-parse", "main")
    ancestors = {each: git("rev-list", each).split() for each in repository.between([root], tip)}
    for culprit in ancestors:
        is_good = {each: culprit not in earlier for each, earlier in ancestors.items()}
        assert first_bad_commit(repository, [root], tip, is_good.get) == [culprit]


def flags_given_by(*words, **options):
    done = handlecheck("replay", Path("flags.trace").absolute(), *words, **options)
    return re.findall(r"import_flags h0 -> (\d+)", done.stdout) or done.stderr


@pytest.mark.parametrize("place", ["mine", "src"], ids=["beside the adapter", "installed editable"])
def test_a_python_projects_modules_come_from_the_revision(builds, place, monkeypatch):
    Path("handlecheck.toml").unlink()
    handlecheck("init", "python", "mine")
    Path(place).mkdir(exist_ok=True)
    monkeypatch.setenv("PYTHONPATH", str(Path("src").absolute()))
    Path("mine/my_handle.py").rename(module := Path(place, "my_handle.py"))
    append(module, "\nFLAGS = 1\n")
    git("add", module)
    commit("unused")
    append(module, "FLAGS = 3\n")
    append(
        "mine/adapter.py",
        "\nfrom my_handle import FLAGS\nMyAdapter.import_flags = lambda *_: FLAGS\n",
    )
    assert flags_given_by("--impl", "git:main", cwd="mine") == ["1"]
    assert flags_given_by(cwd="mine") == ["3"]

    Path("mine/helper.py").touch()
    append("mine/adapter.py", "import helper\n")
    assert "list it as `adapter`" in flags_given_by("--impl", "git:main", cwd="mine")
    append("mine/handlecheck.toml", "adapter = ['helper.py']\n")
    assert flags_given_by("--impl", "git:main", cwd="mine") == ["1"]


def test_a_python_adapter_that_holds_its_own_implementation_has_no_revisions(builds):
    commit("unused")
    Path("adapter.py").write_text("from handlecheck.driver.builtin.handle import Sample\n")
    Path("handlecheck.toml").write_text("impl = 'python:adapter.py:Sample'")
    assert "every revision would be the same" in flags_given_by("--impl", "git:main")


def test_the_cpp_project_that_init_writes_builds_the_revisions_class(builds):
    need("cmake", "cmake")
    need("c++", "g++")
    Path("handlecheck.toml").unlink()
    handlecheck("init", "cpp", "mine")
    git("add", "mine/tensor_handle.hpp")
    commit("unused")
    Path("mine/tensor_handle.hpp").write_text("#error this is the working tree's\n")
    assert flags_given_by("--impl", "git:main", cwd="mine") == ["1"]
