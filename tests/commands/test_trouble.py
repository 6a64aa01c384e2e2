"""The harness's own trouble is status 2 and one line, and a terminal shows progress."""

import json
import os
import pty
import resource
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from command import handlecheck
from handlecheck.cli import main

COMMAND = [sys.executable, "-P", "-m", "handlecheck"]
SHORT_TEST = ["test", "--impl", "ctypes:sample", "-k", "scenarios"]
SHORT_DIFF = ["diff", "ref-20.08", "ref-legacy", "--depth", "quick", "--objects", "1"]
SOME_COMMANDS = [["list"], SHORT_DIFF, SHORT_TEST]


def only_line(done):
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    return line


@pytest.mark.parametrize("words", [*SOME_COMMANDS, [*SHORT_TEST, "-vv"]], ids=" ".join)
def test_a_closed_pipe(words):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, *words], stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert "the output was closed" in only_line(done)


def with_files_of_at_most(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("words", [["list"], SHORT_TEST], ids=" ".join)
def test_no_room_for_the_output(words):
    with Path("output").open("w") as output:
        done = subprocess.run(
            [*COMMAND, *words], stdout=output, stderr=subprocess.PIPE, text=True,
            preexec_fn=with_files_of_at_most(20),
        )  # fmt: skip
    assert "File too large" in only_line(done)


def test_no_memory_even_to_load_numpy():
    limit = 130 << 20
    done = handlecheck(
        *SHORT_DIFF, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    )
    assert "memory" in only_line(done)


def test_a_report_that_cannot_be_written_stops_no_other_and_is_not_headed_agrees():
    Path("taken.json").mkdir()
    done = handlecheck(*SHORT_TEST, "--report", "taken.json", "--report", "other.md")
    assert "cannot write taken.json" in only_line(done)
    assert "agrees" not in done.stdout
    assert "could not check" in Path("other.md").read_text()


@pytest.mark.parametrize(
    ("error", "said"),
    [(MemoryError, "out of memory"), (KeyboardInterrupt, "interrupted"), (KeyError, "KeyError")],
)
@pytest.mark.parametrize("words", [SHORT_DIFF, SHORT_TEST], ids=["diff", "test"])
def test_an_exception_in_the_midst_of_a_search(words, error, said):
    program = f"""if True:
        import sys
        from handlecheck import cli, runs
        def search(*_): raise {error.__name__}
        runs.Check.search = search
        sys.exit(cli.main())
    """
    done = subprocess.run(
        [sys.executable, "-c", program, *words, "--report", "r.json"],
        capture_output=True,
        text=True,
    )
    assert said in only_line(done)
    assert done.stdout == ""
    assert json.loads(Path("r.json").read_text())["verdict"] == "could not check"


def test_a_terminal_sees_a_builds_progress_and_ctrl_c_ends_the_build():
    Path("handlecheck.toml").write_text("build = 'sleep 600 > held.log'")
    os.mkfifo("held.log")
    terminal, theirs = pty.openpty()
    variables = os.environ | {"TERM": "xterm", "HANDLECHECK_CACHE": "cache"}
    # A shell's background job ignores Ctrl-C, and would pass that on.
    process = subprocess.Popen(
        [*COMMAND, "test"],
        stderr=theirs,
        env=variables,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(theirs)
    with Path("held.log").open() as held:
        shown = b""
        while b"building build:." not in shown:
            shown += os.read(terminal, 1000)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 2
        assert held.read() == ""  # Which returns once the build has gone.
    with suppress(OSError):
        while True:
            shown += os.read(terminal, 1000)
    assert shown.endswith(b"\x1b[K\rhandlecheck: interrupted\r\n")


def test_every_report_is_written_and_pipes_stay_pipes():
    received = {}

    def receive(name):
        received[name] = Path(name).read_text()

    pipes = ["pipe.md", "pipe.accept"]
    readers = [threading.Thread(target=receive, args=[name], daemon=True) for name in pipes]
    for name, reader in zip(pipes, readers, strict=True):
        os.mkfifo(name)
        reader.start()
    reports = [f"--report={name}" for name in ("a.json", "pipe.md", "a.html", "a.xml")]
    assert handlecheck(*SHORT_DIFF, *reports, "--write-accept", "pipe.accept").returncode == 0
    for reader in readers:
        reader.join(30)
    assert received["pipe.md"].startswith("## handlecheck diff")
    assert "\nchange " in received["pipe.accept"]
    assert all(Path(name).is_fifo() for name in pipes)
    assert all(Path(name).stat().st_size for name in ("a.json", "a.html", "a.xml"))


def test_the_help_of_test_fits_one_screen(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    with pytest.raises(SystemExit, match="0"):
        main(["test", "--help"])
    text = capsys.readouterr().out
    assert "--write-accept" in text
    assert len(text.splitlines()) <= 40
