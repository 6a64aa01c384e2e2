"""The suite's hooks: which tests there are, and the summary of them all."""

import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from handlecheck.options import Options
from handlecheck.progress import progress
from handlecheck.report.deliver import deliver, reports_asked_for
from handlecheck.report.model import Report, Run
from handlecheck.report.summary import report_text
from handlecheck.suite.regression import TraceFile
from handlecheck.suite.subject import SHARE, Share, Subject
from handlecheck.targets.schemes import built
from handlecheck.targets.source_coverage import Measurement, measuring
from handlecheck.trouble import describe_trouble
from handlespec import InputError
from handlespec.catalog import SPEC_NAMES

_FOLDER = Path(__file__).parent
#: Where `handlecheck test`, which prints and writes it, finds the report.
REPORT = pytest.StashKey[Report]()


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise pytest.UsageError(describe_trouble(error)) from None


class Suite:
    def __init__(self, config: pytest.Config) -> None:
        self._config, given = config, config.option
        self._worker: dict[str, Any] | None = getattr(config, "workerinput", None)
        if self._worker:
            given.seed = self._worker["handlecheck_seed"]
        # Only a Python target is sure not to mind a second copy of itself.
        is_python = (given.impl or "ctypes:").startswith(("ctypes:", "python:"))
        jobs = (os.cpu_count() or 1) if is_python and not self._worker else 1
        self._options = Options.of(given, jobs)
        self._shares: dict[int, Share] = {}
        #: How many of each subject's searches have run.
        self._searches: dict[int, int] = {}
        self._current: Subject | None = None
        self._trouble = ""
        #: The build and the count of lines, which must outlast every driver.
        self._surroundings, self._measured = ExitStack(), Measurement()
        config.add_cleanup(self._surroundings.close)
        self._is_standalone = config.getini("handlecheck_standalone")
        if self._is_standalone:
            config.args = config.args if given.file_or_dir else [str(_FOLDER)]
        elif given.impl and not _names_the_checks(config.args):
            config.args.append(str(_FOLDER))
        with _as_usage_error():
            reports_asked_for("test", given)

    @cached_property
    def _subjects(self) -> list[Subject]:
        given = self._config.option
        if given.impl:
            subjects = [Subject(given.impl, given.against, given, self._options)]
        elif given.accept or given.write_accept:
            raise InputError("--accept and --write-accept need --impl")
        elif given.coverage:
            raise InputError("--coverage needs --impl")
        else:
            names = [given.against] if given.against else SPEC_NAMES
            if names[0] not in SPEC_NAMES:
                raise InputError(
                    f"--against {names[0]} needs --impl; built in: {', '.join(SPEC_NAMES)}"
                )
            subjects = [Subject(f"ctypes:{name}", name, given, self._options) for name in names]
        for subject in subjects:
            self._config.add_cleanup(subject.close)
        return subjects

    def pytest_sessionstart(self) -> None:
        """Brings out any mistake in the options before the first test."""
        given = self._config.option
        named = given.impl or given.against or given.accept or given.write_accept or given.coverage
        with _as_usage_error():
            if given.impl:
                self._surroundings.enter_context(built(given.impl, given.against or ""))
            if given.impl and not self._worker:
                meter = measuring(given.impl, given.coverage)
                self._measured = self._surroundings.enter_context(meter)
            if named or given.objects != Options.objects:
                assert self._subjects[0].check

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["handlecheck_seed"] = self._options.seed

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> TraceFile | None:
        if file_path.suffix != ".trace" or not self._config.option.impl:
            return None
        return TraceFile.from_parent(parent, path=file_path, subject=self._subjects[0])

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if metafunc.definition.path.parent != _FOLDER:
            return
        if "source" in metafunc.fixturenames:
            cases = [
                pytest.param(subject, source.name, id=f"{subject.label}-{source.name}")
                for subject in self._subjects
                for source in subject.check.sources
            ]
            metafunc.parametrize(("subject", "source"), cases)
        else:
            gated = [subject for subject in self._subjects if subject.check.is_gated]
            metafunc.parametrize("subject", gated, ids=lambda subject: subject.label)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Each of our tests once, and none that stands for an empty list."""
        ours = {item.name: item for item in items if item.path.parent == _FOLDER}
        real = [item for item in ours.values() if _subject_of(item)]
        items[:] = [item for item in items if item.path.parent != _FOLDER] + real

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        if not (subject := _subject_of(item)):
            return (yield)
        if self._current and self._current is not subject:
            self._current.close()
            self._current.check.forget()
        self._current = subject
        progress(f"{subject.name}: {item.name}")
        try:
            return (yield)
        except Exception as error:
            item.session.shouldstop = self._trouble = f"{subject.name}: {describe_trouble(error)}"
        pytest.fail(self._trouble, pytrace=False)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.when == "call" and (subject := _subject_of(item)):
            # Travels with the report, from an xdist worker too.
            share = item.stash.get(SHARE, None)
            sent = self._subjects.index(subject), share and share.as_json()
            report.handlecheck = sent  # type: ignore[attr-defined]
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not hasattr(report, "handlecheck"):
            return
        number, share = report.handlecheck
        whole = self._shares.setdefault(number, Share())
        if share is None:
            self._trouble = (
                self._trouble or report.longreprtext or f"{report.nodeid} did not finish"
            )
            return
        whole.absorb(Share.from_json(share))
        self._searches[number] = self._searches.get(number, 0) + ("test_search[" in report.nodeid)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed and self._is_standalone:
            self._trouble = self._trouble or report.longreprtext.strip().splitlines()[-1]

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._trouble = self._trouble or describe_trouble(excinfo.value)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if excinfo.type is KeyboardInterrupt:  # Pytest stops early by raising a subclass.
            self._trouble = self._trouble or describe_trouble(excinfo.value)

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        given = self._config.option
        if self._worker:
            self._end_drivers()
            return
        never_ran = given.collectonly or exitstatus == pytest.ExitCode.USAGE_ERROR
        if (never_ran and not self._trouble) or not (
            self._shares or given.report or self._is_standalone
        ):
            return
        if not self._shares:
            self._trouble = self._trouble or "no test was run, so nothing was checked"
        elif exitstatus > pytest.ExitCode.TESTS_FAILED and not (
            session.shouldfail or given.maxfail
        ):
            self._trouble = self._trouble or "the run did not finish"
        report = self._config.stash[REPORT] = self._whole_report()
        status = report.status if self._is_standalone else deliver(report, given)
        if status == 2 and exitstatus <= pytest.ExitCode.TESTS_FAILED:
            session.exitstatus = pytest.ExitCode.INTERRUPTED
        elif status == 1 and exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._shares and not self._is_standalone and REPORT in self._config.stash:
            report = self._config.stash[REPORT]
            terminalreporter.section("handlecheck")
            text = report_text(report, self._config.option.verbose > 0)
            for line in filter(None, [text, report.trouble]):
                terminalreporter.line(line)

    def _whole_report(self) -> Report:
        runs = []
        try:
            runs = [self._run_of(number) for number in sorted(self._shares)]
            if runs and not self._trouble:
                self._end_drivers()
                runs[0].source_lines = self._measured.lines
                runs[0].unchecked += self._measured.unchecked
        except Exception as error:
            self._trouble = self._trouble or describe_trouble(error)
        return Report("test", runs, self._options.seed, self._trouble)

    def _end_drivers(self) -> None:
        for subject in vars(self).get("_subjects", ()):
            subject.close()
        self._surroundings.close()

    def _run_of(self, number: int) -> Run:
        subject, share = self._subjects[number], self._shares[number]
        check = subject.check
        whole = self._searches.get(number) == len(check.sources)
        run = check.conclude(share.findings, share.statistics, whole)
        run.complaints = list(dict.fromkeys([*run.complaints, *share.complaints]))
        if not whole and not run.failed:
            run.unchecked = ["anything beyond the tests or traces that were named"]
        for finding in run.unaccepted:
            subject.save(finding)
        if not self._trouble:
            check.write_files(share.findings, share.statistics)
        return run


def _subject_of(item: pytest.Item) -> Subject | None:
    spec = getattr(item, "callspec", None)
    subject = spec.params.get("subject") if spec else getattr(item, "subject", None)
    return subject if isinstance(subject, Subject) else None


def _names_the_checks(arguments: list[str]) -> bool:
    """Whether pytest was pointed at a part of this suite, or at traces alone."""
    paths = [Path(argument.partition("::")[0]).resolve() for argument in arguments]
    if any(path.is_relative_to(_FOLDER) for path in paths):
        return True
    return all(
        path.suffix == ".trace" or (any(path.glob("*.trace")) and not any(path.rglob("*.py")))
        for path in paths
    )
