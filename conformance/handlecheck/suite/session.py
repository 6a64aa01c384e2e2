"""The suite's hooks: which tests there are, and the summary of them all."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from handlecheck.engine.accept import update_file
from handlecheck.engine.finding import Finding
from handlecheck.model.cache import scopes_of
from handlecheck.options import Options
from handlecheck.report.files import report_path, write_report
from handlecheck.report.model import Report, Run
from handlecheck.report.text import summary_text
from handlecheck.suite.regression import TraceFile
from handlecheck.suite.subject import Subject
from handlecheck.suite.verdict import SHARE
from handlespec import InputError
from handlespec.catalog import SPEC_NAMES
from handlespec.core.traces import read_traces
from handlespec.laws import laws_of

_FOLDER = Path(__file__).parent
_LIBRARY = _FOLDER / "test_library.py"


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise pytest.UsageError(str(error)) from None


def _parameters(subject: Subject, name: str) -> Iterable[tuple[str, Any]]:
    """The values of a test's parameter, each with its label."""
    options, family = subject.options, subject.family
    if name == "entry":
        return ((entry.name, entry) for entry in subject.entries)
    if name == "earlier":
        return ((trace.name, trace) for trace in subject.earlier_failures())
    if (name == "law") == bool(subject.against):
        return ()
    if name == "law":
        return ((law.name, law) for law in laws_of(family).laws if not law.hazard)
    if name == "scenario":
        return ((trace.name, trace) for trace in read_traces(family.scenarios, family))
    if name == "sweep":
        return [("sweep", None)]
    if name == "scope":
        scopes = scopes_of(family, options.objects, options.effort.reach)
        return ((scope.name, scope) for scope in scopes)
    shards = options.effort.walk_shards if name == "walks" else options.effort.example_shards
    return ((str(shard), shard) for shard in range(shards))


class Suite:
    def __init__(self, config: pytest.Config) -> None:
        self._config, given = config, config.option
        self._worker: dict[str, Any] | None = getattr(config, "workerinput", None)
        if self._worker:
            given.seed = self._worker["handlecheck_seed"]
        # Only a Python target is sure not to mind a second copy of itself.
        spare_cores = not self._worker and (given.impl or "ctypes:").startswith(
            ("ctypes:", "python:")
        )
        self._options = Options.of(given, given.jobs or (os.cpu_count() or 1 if spare_cores else 1))
        self._runs: dict[str, Run] = {}
        self._found: list[Finding] = []
        self._current: Subject | None = None
        self._is_ours = False
        self._trouble = ""
        if config.getini("handlecheck_standalone") and not given.file_or_dir:
            config.args = [str(_FOLDER)]
        with _as_usage_error():
            self._report = given.report and report_path(given.report)

    @cached_property
    def _subjects(self) -> list[Subject]:
        given = self._config.option
        if given.impl:
            subjects = [Subject(given.impl, given.against, given, self._options)]
        elif given.accept or given.write_accept:
            raise InputError("--accept and --write-accept need --impl")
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
        given = self._config.option
        with _as_usage_error():
            if given.impl or given.against or given.accept or given.write_accept:
                self._subjects[0].connect()
                scopes_of(self._subjects[0].family, given.objects)
            elif given.objects != Options.objects:
                scopes_of(self._subjects[0].family, given.objects)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["handlecheck_seed"] = self._options.seed

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        given = self._config.option
        return (collection_path == _LIBRARY and bool(given.impl or given.against)) or None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> TraceFile | None:
        if file_path.suffix != ".trace" or not self._config.option.impl:
            return None
        return TraceFile.from_parent(parent, path=file_path, subject=self._subjects[0])

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if metafunc.definition.path == _LIBRARY:
            from handlecheck.library import promises

            searches = promises(self._options)
            metafunc.parametrize("promise", searches.values(), ids=list(searches))
        elif metafunc.definition.path.parent == _FOLDER:
            name = metafunc.function.__code__.co_varnames[2]
            cases = [
                pytest.param(subject, value, id=f"{subject.label}-{label}")
                for subject in self._subjects
                for label, value in _parameters(subject, name)
            ]
            metafunc.parametrize(("subject", name), cases)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """One subject after another, and no test that stands for an empty list."""
        ours = [item for item in items if item.path.parent == _FOLDER]
        if ours:
            real = [item for item in ours if isinstance(_subject_of(item), Subject)]
            real.sort(key=lambda item: self._subjects.index(_subject_of(item)))
            real += (item for item in ours if item.path == _LIBRARY)
            items[:] = [item for item in items if item.path.parent != _FOLDER] + real

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        if not isinstance(subject := _subject_of(item), Subject):
            return (yield)
        if self._current and self._current is not subject:
            self._current.close()
        self._current = subject
        try:
            return (yield)
        except InputError as error:
            item.session.shouldstop = self._trouble = f"{subject.name}: {error}"
        pytest.fail(self._trouble, pytrace=False)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.when == "call" and isinstance(_subject_of(item), Subject):
            # Travels with the report, from an xdist worker too.
            share = item.stash.get(SHARE, None)
            report.handlecheck = share and share.as_json()  # type: ignore[attr-defined]
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and "::test_library[" in report.nodeid:
            self._trouble = self._trouble or "the library under the built-in targets is at fault"
        if not hasattr(report, "handlecheck"):
            return
        self._is_ours = True
        if report.handlecheck is None:
            self._trouble = self._trouble or f"{report.nodeid} did not finish"
            return
        share = Run.from_json(report.handlecheck)
        blank = Run(share.title, share.family, share.spec, rows_wanted=share.rows_wanted)
        self._runs.setdefault(share.title, blank).absorb(share)
        self._found += share.findings

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if self._worker or not (self._is_ours or self._report):
            return
        if exitstatus > pytest.ExitCode.TESTS_FAILED:
            self._trouble = self._trouble or "the run did not finish"
        report = Report("test", list(self._runs.values()), self._options.seed, self._trouble)
        try:
            if self._report:
                write_report(self._report, report)
            if self._is_ours and (path := self._config.option.write_accept):
                subject = self._subjects[0]
                found = sorted(self._found, key=lambda finding: len(finding.calls))
                update_file(Path(path), subject.family, found, subject.pair)
        except InputError as error:
            self._trouble = str(error)
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        if report.verdict == "could not check" and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._is_ours:
            terminalreporter.section(f"handlecheck, seed {self._options.seed}")
            for line in filter(None, [*map(summary_text, self._runs.values()), self._trouble]):
                terminalreporter.line(line)


def _subject_of(item: pytest.Item) -> Any:
    spec = getattr(item, "callspec", None)
    return spec.params.get("subject") if spec else getattr(item, "subject", None)
