"""`validate` on references, failed allocations, several backends, and a driver's raw replies."""

import subprocess
import sys

import pytest

from command import handlecheck

NEW = "new h0 dtype=uint8 shape=2 kind=managed -> ok\n"
MAPPED = f"{NEW}allocate h0 -> ok\nmap h0 -> m0+0\n"
GREETING = "handlecheck 1 family=handle ops=new,allocate,map,destroy dtypes=uint8"


def validate(folder, text, *options):
    (folder / "a.trace").write_text(text)
    return handlecheck("validate", "a.trace", *options, cwd=folder)


@pytest.mark.parametrize("standard", ["ref-24", "laws"])
@pytest.mark.parametrize(
    ("trace", "line"),
    [
        (f"{MAPPED}poke h0+1 07 -> ok\npeek m0+1 size=1 -> 07", None),
        (f"{MAPPED}poke h0+1 07 -> ok\npeek h0+1 size=1 -> 08", 5),
        (f"{MAPPED}destroy h0 -> ok\ninspect h0+0 -> m0+0 freed", None),
        (f"{NEW}fail size=2 -> ok\nallocate h0 -> out-of-memory\nend -> clean", None),
        (f"{NEW}fail size=2 nth=2 -> ok\nallocate h0 -> ok\nend -> clean", None),
        (f"{NEW}fail size=2 -> ok\nallocate h0 -> out-of-memory\nend -> leak", 4),
        (f"{NEW}fail size=2 -> ok\nallocate h0 -> crash segv", 3),
        (f"{NEW}allocate h0 -> out-of-memory", 2),
    ],
)
def test_the_first_wrong_line_is_named(tmp_path, standard, trace, line):
    done = validate(tmp_path, trace, "--against", standard)
    assert done.returncode == (1 if line else 0), done.stdout
    assert line is None or done.stdout.startswith(f"a.trace:{line}: ")


def test_a_reference_to_nothing_is_the_callers_fault(tmp_path):
    done = validate(tmp_path, f"{NEW}poke h0+0 01 -> ok", "--against", "ref-24")
    assert "the caller is at fault" in done.stdout


def test_each_backend_makes_its_own_choices(tmp_path):
    def both(first, second):
        traces = (
            f"trace {first}\n{NEW}import_flags h0 -> 0\ntrace {second}\n{NEW}import_flags h0 -> 1"
        )
        return validate(tmp_path, traces).returncode

    assert both("app backend=One", "app backend=Other") == 0
    assert both("app backend=One", "tool backend=One") == 1


def judge(folder, vectors, replies, offer=" observes=heap", standard="ref-24"):
    (folder / "out.txt").write_text(
        f"booting\r\n{GREETING}{offer}\r\n" + replies.replace(",", "\r\n")
    )
    return validate(folder, vectors, "--replies", "out.txt", "--against", standard)


TWO = f"trace\n{MAPPED}{MAPPED.replace('h0', 'h1')}end\n"


@pytest.mark.parametrize("standard", ["ref-24", "laws"])
@pytest.mark.parametrize(("second", "status"), [("@102", 0), ("@101", 1)])
def test_raw_addresses_are_judged_in_place_of_the_files(tmp_path, standard, second, status):
    done = judge(tmp_path, TWO, f"ok,ok,ok,@100,ok,ok,{second},clean", "", standard)
    assert done.returncode == status
    assert "does not observe the heap" in done.stdout


def test_replies_that_stop_early_are_a_death(tmp_path):
    done = judge(tmp_path, TWO * 3, "ok,ok,ok,@100+0/2,ok,ok,@200+0/2,clean,ok,ok,@10")
    assert done.returncode == 1
    assert "a.trace:11: allocate h0: no reply" in done.stdout
    assert "1 trace not run" in done.stdout


def test_a_call_that_is_not_offered_ends_its_trace_and_is_counted(tmp_path):
    done = judge(tmp_path, f"trace\n{NEW}shape h0\nmap h0", "ok,ok,unsupported,wild,")
    assert done.returncode == 0
    assert "1 trace checked only up to a call" in done.stdout


def test_a_call_that_is_owed_must_be_offered(tmp_path):
    assert judge(tmp_path, f"trace\n{NEW}manage h0", "ok,ok,unsupported,").returncode == 1


def test_calls_after_running_out_of_memory_are_passed_over(tmp_path):
    vectors = f"trace\nfail size=2\n{MAPPED}end"
    replies = "ok,ok,ok,out-of-memory,skipped,"
    offer = " observes=heap accepts=failures"
    assert judge(tmp_path, vectors, replies + "clean", offer).returncode == 0
    assert judge(tmp_path, vectors, replies + "leak", offer).returncode == 1


@pytest.mark.parametrize(
    ("vectors", "replies", "message"),
    [
        (f"trace\n{NEW}", "ok,ok,ok,", "out.txt:5: a.trace has no request for this reply"),
        (f"trace\n{NEW}", "true,ok,", "out.txt:3: 'true' is no reply to 'trace' at a.trace:1"),
        (f"trace\n{NEW}", "ok,yes,", "out.txt:4: the driver answered 'new' with 'yes'"),
        (f"trace\n{MAPPED}poke m0+0 01", "ok,ok,ok,@10,ok,", "a.trace:5: no driver can read m0+0"),
    ],
)
def test_replies_that_do_not_fit_are_refused(tmp_path, vectors, replies, message):
    done = judge(tmp_path, vectors, replies)
    assert done.returncode == 2
    assert message in done.stderr


def test_generated_vectors_tell_a_right_driver_from_a_wrong_one(tmp_path):
    vectors = handlecheck("generate", "ref-overlay", "--depth", "quick").stdout
    vectors = "trace\n".join(vectors.split("trace\n")[:300])
    for target, status in (("ref-overlay", 0), ("ref-legacy", 1)):
        driver = [sys.executable, "-m", "handlecheck.driver", f"ctypes:{target}"]
        replies = subprocess.run(driver, input=vectors, capture_output=True, text=True).stdout
        (tmp_path / "out.txt").write_text(replies)
        done = validate(tmp_path, vectors, "--replies", "out.txt", "--against", "ref-overlay")
        assert done.returncode == status, done.stdout[-1000:] + done.stderr


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_long_file_is_cut_between_traces_and_keeps_its_line_numbers(tmp_path, newline):
    right = f" TRACE\n# a trace {'x' * 500}\n{MAPPED}"
    text = right * 3000 + f"trace last\n{NEW}import_flags h0 -> 7"
    done = validate(tmp_path, text.replace("\n", newline), "--against", "ref-24")
    assert done.stdout.startswith("a.trace:15003: import_flags h0")
    assert "3,001 traces, 9,002 outcomes: 1 disagree" in done.stdout
