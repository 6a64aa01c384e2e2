"""Whatever an implementation does to its process, the run ends with the right verdict."""

import json
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import pytest

from command import handlecheck
from commands.variants import target
from handlecheck.targets.target import Target
from system.wire import ASAN, variant


def run(impl, *more):
    options = ["--depth", "quick", "--seed", 1, "--report", "r.json", "--junitxml", "j.xml"]
    done = handlecheck("test", "--impl", impl, *options, *more)
    return done, json.loads(Path("r.json").read_text())


def either(python, cpp):
    """A target in each language."""
    return [lambda: target(python), lambda: variant(cpp)]


CORRECT = [
    *either("Malloc", "malloc"),
    *either("Mmap", "mmap"),
    *either("Arena", "arena"),
    *either("OverAllocated", "over-allocated"),
    *either("Numpy", "reusing"),
    *either("NoAssertions", "statics"),
    *either("Flood", "flood"),
    lambda: variant("correct", ASAN),
]


@pytest.mark.parametrize("impl", CORRECT)
def test_a_correct_implementation_raises_no_alarm(impl):
    done, report = run(impl())
    assert (done.returncode, report["findings"]) == (0, []), done.stdout
    assert report["calls"] > 20_000


def test_what_could_not_be_seen_is_said():
    said = " ".join(run(target("Malloc"))[0].stdout.split())
    assert "not checked: frees, leaks, sizes and overruns" in said


FAULTY = [
    *((impl, "crash segv", 3) for impl in either("Segfault", "segfault")),
    *((impl, "crash abort", 3) for impl in either("Abort", "abort")),
    *((impl, "crash exit", 3) for impl in either("Exit", "exit")),
    *((impl, "hang", 3) for impl in either("Hang", "hang")),
    *((impl, "leak", 3) for impl in either("Leak", "leak")),
    *((impl, "fault overrun", 3) for impl in either("Overrun", "overrun")),
    *((i, "fault foreign-free", 4) for i in either("FreesCallersBuffer", "free-callers-buffer")),
    (lambda: variant("use-after-free", ASAN), "crash sanitizer", 3),
]


@pytest.mark.parametrize(("impl", "outcome", "length"), FAULTY)
def test_a_fault_is_pinned_to_its_call_in_a_shortest_trace(impl, outcome, length):
    done, report = run(impl(), "--call-timeout", 1 if outcome == "hang" else 5)
    shortest = min(report["findings"], key=lambda finding: len(finding["calls"]))
    assert done.returncode == 1
    assert (shortest["actual"][-1], len(shortest["calls"])) == (outcome, length)
    assert not any(finding["unstable"] for finding in report["findings"])
    failures = "".join(node.text for node in ElementTree.parse("j.xml").iter("failure"))
    assert f"{shortest['calls'][-1]} -> {outcome}" in failures


def test_the_last_output_is_shown_with_the_trace():
    assert "| last words" in run(target("Exit"), "-x")[0].stdout


@pytest.mark.parametrize("impl", either("Unstable", "unstable once"))
def test_a_failure_that_does_not_repeat_is_unstable_and_keeps_its_trace(impl):
    done, report = run(impl())
    (finding,) = report["findings"]
    assert (done.returncode, finding["unstable"]) == (1, True)
    assert finding["calls"][-1].startswith(("map", "copy"))


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_child_outlives_the_run(how):
    # Behind a shell, so that the driver is not the harness's own child.
    driver = f"{sys.executable} -m handlecheck.driver {target('Hang')}; true"
    words = ["test", "--impl", f"exec:sh -c '{driver}'", "--call-timeout", "300", "-k", "walks"]
    with subprocess.Popen(
        [sys.executable, "-m", "handlecheck", *words],
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as harness:
        note = Path("hanging")
        while harness.poll() is None and not (note.exists() and note.read_text()):
            time.sleep(0.05)
        pid = note.read_text()
        assert is_running(pid)
        harness.send_signal(how)
        harness.wait(60)
    for _ in range(200):
        if is_running(pid):
            time.sleep(0.05)
    assert not is_running(pid)


def test_a_driver_restarted_in_the_background_lives_on():
    deadly = "trace\nnew h0 dtype=uint8 shape=1 kind=managed\nallocate h0\nmap h0\n"
    with Target(target("Abort")) as running:
        link = running.connection
        asked = [
            link.submit(partial(link.ask, *each, 60)) for each in ((deadly, 4), ("trace\n", 1))
        ]
        assert [future.result().death for future in asked] == ["crash abort", None]
        assert link.ask("trace\n", 1, 60) == (["ok"], None)


def test_in_process_has_no_child():
    Path("here.py").write_text(
        "import sys\nfrom handlecheck.driver.builtin.handle import RefOverlay\n"
        "class Here(RefOverlay):\n"
        "    def import_flags(self, handle): return int('pytest' in sys.modules)\n"
    )
    assert run("python:here.py:Here", "--in-process")[0].returncode == 0
    assert run("python:here.py:Here", "-x")[0].returncode == 1
