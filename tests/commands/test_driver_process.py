import os
import select
import signal
import subprocess
import sys

import pytest

DRIVER = [sys.executable, "-m", "handlecheck.driver"]
NEW = "new h0 dtype=uint8 shape=2 kind=managed\n"
ADAPTER = """\
import ctypes, os, sys, time
from handlecheck.driver import HandleAdapter

class Mine(HandleAdapter):
    def new(self, dtype, shape, kind):
        return object()
    def destroy(self, handle):
        pass
"""


def serve(target, requests="", **options):
    return subprocess.run(
        [*DRIVER, target], input=requests, capture_output=True, text=True, timeout=60, **options
    )


@pytest.fixture
def target(tmp_path):
    def write(source):
        path = tmp_path / "odd: name" / "adapter.py"
        path.parent.mkdir()
        path.write_text(source)
        return f"python:{path}:Mine"

    return write


def mapping(body):
    return f"{ADAPTER}    def map(self, handle):\n        {body}\n"


def test_what_an_implementation_prints_or_reads_is_harmless(target):
    noisy = target("print('loading')\n" + mapping("os.write(1, b'noise'); sys.stdin.read()"))
    done = serve(noisy, f"trace\n{NEW}map h0\nend\n")
    assert done.stdout.splitlines()[2:] == ["ok", "ok", "null", "clean"]
    assert (done.stderr, done.returncode) == ("loading\nnoise", 0)


@pytest.mark.parametrize(
    ("body", "status", "last_words"),
    [("sys.exit(7)", 7, ""), ("ctypes.string_at(8, 8)", -signal.SIGSEGV, "in map")],
)
def test_earlier_traces_are_answered_before_a_death(target, body, status, last_words):
    done = serve(target(mapping(body)), f"trace\nend\ntrace\n{NEW}map h0\n")
    assert (done.stdout.splitlines()[2:], done.returncode) == (["ok", "clean"], status)
    assert last_words in done.stderr


def test_a_line_may_be_longer_than_a_read():
    data = "0a" * 300_000
    requests = f"trace\n{NEW.replace('2', '300000')}allocate h0\ncopy_in h0 {data}\ncopy_out h0\n"
    assert serve("ctypes:ref-overlay", requests).stdout.splitlines()[-1] == data


def test_a_module_is_found_in_the_current_folder(tmp_path):
    (tmp_path / "mine.py").write_text(ADAPTER)
    assert "ops=new,destroy " in serve("python:mine:Mine", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\nimport absent_module", "adapter.py:2: ModuleNotFoundError"),
        ("def broken(:", "adapter.py:1: SyntaxError"),
        ("raise SystemExit(0)", "adapter.py:1: SystemExit"),
        (ADAPTER.replace("Mine", "Other"), "no class 'Mine'; choose from Other"),
        ("class Mine: pass", "adapter.py:1: Mine is not an adapter; subclass one of HandleAdapter"),
        (ADAPTER.replace("destroy", "close"), "adapter.py:4: Mine lacks destroy"),
        (ADAPTER + "    def alocate(self, h): pass", ":9: no operation 'alocate'; did you mean"),
        (ADAPTER + "    def map(self): pass", ":9: Mine.map must be a method map(self, handle)"),
        (ADAPTER + "    dtypes = ['float']", "Mine.dtypes must list some of float32"),
        (ADAPTER + "    def __init__(self, heap): pass", "adapter.py:4: TypeError"),
    ],
)
def test_a_bad_adapter_gets_one_line(target, source, message):
    done = serve(target(source))
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ctypes:ref", "choose from ref-20.08, "),
        ("python:absent.py:A", "absent.py: no such file"),
        ("python:absent_module:A", "No module named 'absent_module'"),
        ("python:adapter.py", "python:FILE.py:CLASS"),
    ],
)
def test_a_bad_target_gets_one_line(name, message):
    done = serve(name)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs prctl")
def test_a_hung_driver_dies_with_its_parent(target):
    hanging = target(mapping("print(os.getpid()); time.sleep(60)"))
    launcher = [sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([*launcher, *DRIVER, hanging], **pipes) as parent:
        parent.stdin.write(f"trace\n{NEW}map h0\n".encode())
        parent.stdin.flush()
        driver = int(parent.stderr.readline())
        parent.kill()
        # The pipe ends when its last writer, the driver, has gone.
        ended = select.select([parent.stderr], [], [], 20)[0]
        if not ended:
            os.kill(driver, signal.SIGKILL)
        assert ended and parent.stderr.read() == b""


def test_a_child_starts_without_the_heavy_packages():
    code = (
        "import sys, handlecheck.driver as d; [d.load('ctypes:' + name) for name in d.BUILT_IN];"
        "print({'numpy', 'hypothesis', 'transitions'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_end_of_input_runs_exit_handlers_and_no_finalizer_of_an_abandoned_object(target):
    fragile = "import atexit; atexit.register(print, 'bye')\nclass Fragile: __del__ = os.abort\n"
    done = serve(target(ADAPTER.replace("object()", "Fragile()") + fragile), f"trace\n{NEW}")
    assert (done.returncode, done.stderr) == (0, "bye\n")


def test_feedback_gives_new_paths_and_the_constants_of_the_users_code(target):
    branching = mapping("return 0 if len(handle) == 108 or len(handle) == 99 else None").replace(
        "object()", "[0] * shape[0]"
    )
    traces = [f"trace\n{NEW.replace('2', size)}map h0\nend\nfeedback\n" for size in "232"]
    source = branching + "    SIZES = {(4096, 77): b'\\1\\2'}\n"
    lines = serve(target(source), "feedback\n" + "".join(traces)).stdout.splitlines()
    assert ",feedback " in lines[1] and lines[2] == "edges=0 values= at= rare="
    first, second, third = (dict(w.split("=") for w in lines[at].split()) for at in (7, 12, 17))
    at = dict(zip(first["values"].split(","), first["at"].split(","), strict=True))
    assert first["edges"] != "0" and {"513", "77"} <= at.keys() and at["108"] == at["99"] == "2"
    assert second["edges"] == third["edges"] == "0" and not second["values"] + third["values"]
    assert {"3:1", "3:2"} <= {item.partition(":")[2] for item in third["rare"].split(",")}


def test_an_annotation_may_name_what_only_a_type_checker_imports(target):
    source = mapping("return None").replace("def map(self, handle)", "def map(self, handle: Mine)")
    assert "Mine" in source
    assert serve(target(source), f"trace\n{NEW}map h0\n").stdout.splitlines()[-1] == "null"


def test_coverage_data_is_written(target, tmp_path):
    coverage = pytest.importorskip("coverage")
    adapter = target(mapping("return None"))
    command = [sys.executable, "-m", "coverage", "run", *DRIVER[1:], adapter]
    requests = f"feedback\ntrace\n{NEW}end\n"
    subprocess.run(
        command, input=requests, text=True, cwd=tmp_path, check=True, capture_output=True
    )
    data = coverage.CoverageData(tmp_path / ".coverage")
    data.read()
    lines = data.lines(str(tmp_path / "odd: name" / "adapter.py"))
    assert {6, 8} <= set(lines) and 10 not in lines
