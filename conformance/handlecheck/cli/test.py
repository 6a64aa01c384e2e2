"""`handlecheck test`: the suite under pytest, whatever configuration the current folder has."""

import io
import re
from argparse import Namespace
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from handlecheck.cli import AGREES
from handlecheck.report.deliver import deliver
from handlecheck.report.model import Report
from handlecheck.report.summary import report_text
from handlecheck.suite.session import REPORT
from handlespec import InputError

CONFIGURATION = Path(__file__).parent.parent / "suite" / "standalone.ini"

#: These choose tests or write files. Any other option of pytest's asks for its own output.
_QUIET = re.compile(r"[^-]|-[xq]$|-[kn]|--(exitfirst|maxfail|junit|numprocesses|deselect)")


class _Listener:
    report: Report | None = None
    #: What stopped pytest, which matters if that was before the first test.
    error: BaseException | None = None

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.error = excinfo.value

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.error = excinfo.value

    def pytest_unconfigure(self, config: pytest.Config) -> None:
        self.report = config.stash.get(REPORT, None)


def run(given: Namespace) -> int:
    is_quiet = given.verbose < 2 and not given.in_process and all(map(_QUIET.match, given.others))
    listener, errors = _Listener(), io.StringIO()
    with ExitStack() as stack:
        if is_quiet:
            stack.enter_context(redirect_stdout(io.StringIO()))
        stack.enter_context(redirect_stderr(errors))
        words = ["-c", str(CONFIGURATION), "--rootdir", str(Path.cwd()), *given.words]
        status = pytest.main(words, [listener])
    if not (report := listener.report):
        if status == pytest.ExitCode.OK:  # As with --collect-only.
            return AGREES
        if listener.error:
            raise listener.error
        said = errors.getvalue().strip().removeprefix("ERROR: ")
        if found := re.search(r"^\S+: error: (.*)", said, re.M):
            said = found[1]
        raise InputError(said or "the run did not start")
    trouble = report.trouble
    status = deliver(report, given)
    if not trouble or report.verdict == "differs":
        print(report_text(report, bool(given.verbose)))
    if trouble:
        raise InputError(trouble)
    return status
