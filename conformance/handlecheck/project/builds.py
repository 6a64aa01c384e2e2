"""Drivers for a project's revisions and its working tree, built side by side and kept.

Each build has a folder in the cache, named by a digest of all that goes into it. It holds `source`
(a revision's files), `out`, `log`, and once the build has succeeded `done`, the driver's digest.
Nothing is moved afterwards, since a driver may refer to either folder.
"""

import atexit
import fcntl
import hashlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from handlecheck.cpp import include_dir
from handlecheck.progress import progress
from handlecheck.project.config import Project
from handlecheck.project.git import Repository
from handlecheck.project.inputs import contents_of, state_of_tree, tools_of
from handlecheck.storage import cache_dir, is_trusted
from handlespec import InputError

_KEPT_BUILDS = 32
#: A build used more recently than this may belong to a run that is still going.
_IN_USE_SECONDS = 3600
_LOG_LINES = 15


class Build:
    def __init__(self, name: str, project: Project, revision: str | None) -> None:
        """Of the working tree, if there is no `revision`."""
        self.name, self._project = name, project
        self._process: subprocess.Popen[bytes] | None = None
        if not project.build and not (revision and project.impl.startswith("python:")):
            raise InputError(f"{name}: {project.file} has no build command")
        try:
            self._root = Repository.around(project.folder).root
        except InputError as error:
            if revision:
                raise InputError(f"{name}: {error}") from None
            self._root = project.folder.resolve()
        self._commit = revision and Repository(self._root).commit(revision)
        digest = hashlib.sha256(repr(self._inputs()).encode()).hexdigest()
        self.folder = _builds_folder(cache_dir().absolute()) / digest[:24]
        self._source = self.folder / "source" if self._commit else self._root
        self._driver = self.folder / "out" / "driver"

    @property
    def command(self) -> list[str]:
        """Starts the driver."""
        if self._project.build:
            return [str(self._driver)]
        words = [self._project.impl, self._root, self._source, *(self._project.adapter or ())]
        return [sys.executable, "-P", "-m", "handlecheck.project.imports", *map(str, words)]

    def _inputs(self) -> list[object]:
        project, facts = self._project, list[object]()
        if self._commit:
            facts.append(Repository(self._root).tree(self._commit))
        if not project.build:
            return facts
        facts += [project.build, str(project.folder.resolve()), tools_of(project.build)]
        facts += contents_of([include_dir()], include_dir())
        if self._commit and project.adapter is not None:
            return facts + contents_of(project.adapter, project.folder)
        return facts + state_of_tree(project, self._root)

    def _digest(self) -> str:
        if not self._project.build:
            return ""
        with self._driver.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def is_done(self) -> bool:
        done = self.folder / "done"
        with suppress(OSError, ValueError):
            runs = not self._project.build or os.access(self._driver, os.X_OK)
            return runs and is_trusted(done) and done.read_text() == self._digest()
        return False

    def start(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self._driver.parent.mkdir(parents=True)
        if self._commit:
            progress(f"reading {self.name}")
            Repository(self._root).extract(self._commit, self._source)
            for file in self._source_files():
                os.utime(file, ns=(0, file.stat().st_mtime_ns))
        within = self._project.folder.resolve().relative_to(self._root)
        variables = {
            "HANDLECHECK_SOURCE": str(self._source),
            "HANDLECHECK_PROJECT": str(self._source / within),
            "HANDLECHECK_OUT": str(self._driver.parent),
            "HANDLECHECK_INCLUDE": str(include_dir()),
        }
        with (self.folder / "log").open("wb") as log:
            # With -e, or a script would go on past a compiler that failed.
            self._process = subprocess.Popen(
                ["/bin/sh", "-ec", self._project.build], cwd=self._project.folder, process_group=0,
                env=os.environ | variables, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
            )  # fmt: skip

    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def stop(self) -> None:
        if self._process and self.is_running():
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def finish(self) -> None:
        assert self._process
        if self._process.returncode != 0:
            raise self._failure(f"failed with status {self._process.returncode}")
        if self._project.build:
            if not (self._driver.is_file() and os.access(self._driver, os.X_OK)):
                raise self._failure("left no executable $HANDLECHECK_OUT/driver")
            if self._commit and self._ignored_the_revision():
                raise InputError(
                    f"{self.name}: the build read no file under $HANDLECHECK_SOURCE, so its driver "
                    f"is not that revision's. See that the include paths in {self._project.file} "
                    'lead there, and that no #include "..." finds the working tree\'s file first'
                )
        (self.folder / "done").write_text(self._digest())

    def _failure(self, what: str) -> InputError:
        log = self.folder / "log"
        lines = log.read_text(errors="replace").rstrip().splitlines()
        # Notes and the complaints of make can push the error itself out of the last lines.
        first_error = [line for line in lines[:-_LOG_LINES] if "error" in line][:1]
        shown = [f"  | {line}" for line in first_error + lines[-_LOG_LINES:]]
        return InputError("\n".join([f"{self.name}: the build {what}; its log is {log}", *shown]))

    def _source_files(self) -> Iterator[Path]:
        for folder, _, names in os.walk(self._source):
            yield from (file for name in names if not (file := Path(folder, name)).is_symlink())

    def _ignored_the_revision(self) -> bool:
        """By access times, where they are kept. A script may still read the files as it runs."""
        program = self._driver.read_bytes()
        if not program.startswith(b"\x7fELF") or os.fsencode(self._source) in program:
            return False
        files = list(self._source_files())
        if not files or any(file.stat().st_atime_ns for file in files):
            return False
        probe = max(files, key=lambda file: file.stat().st_size)
        probe.read_bytes()
        return probe.stat().st_atime_ns != 0


def make(builds: Sequence[Build]) -> None:
    """All at once, but for those that are kept."""
    with ExitStack() as stack:
        waiting = []
        # Locks are taken in one order, so two runs cannot each wait for the other.
        for folder, build in sorted({build.folder: build for build in builds}.items()):
            stack.enter_context(_locked(folder, build.name))
            if not build.is_done():
                stack.callback(build.stop)
                build.start()
                waiting.append(build)
        while waiting:
            for build in [build for build in waiting if not build.is_running()]:
                build.finish()
                waiting.remove(build)
                _evict_oldest(build.folder.parent)
            if waiting:
                progress(f"building {' and '.join(build.name for build in waiting)}")
                time.sleep(0.01)


@contextmanager
def _locked(folder: Path, name: str) -> Iterator[None]:
    """The lock's time of change also says when the build was last used."""
    with folder.with_suffix(".lock").open("a") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                progress(f"waiting for another run to build {name}")
                time.sleep(0.1)
        os.utime(lock.fileno())
        yield


@cache
def _builds_folder(cache_folder: Path) -> Path:
    folder = cache_folder / f"builds-{os.geteuid()}"
    with suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if folder.lstat().st_uid == os.geteuid() and os.access(folder, os.W_OK):
            return folder
    temporary = tempfile.mkdtemp(prefix="handlecheck-")
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    return Path(temporary)


def _evict_oldest(folder: Path) -> None:
    with suppress(OSError):
        locks = sorted((lock.stat().st_mtime, lock) for lock in folder.glob("*.lock"))
        for last_used, lock in locks[:-_KEPT_BUILDS]:
            if last_used < time.time() - _IN_USE_SECONDS:
                shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
                lock.unlink()
