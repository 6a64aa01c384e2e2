"""Running a program with the recorder preloaded, and otherwise as it would have run."""

import os
import resource
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from handlecheck.cpp import BuildError, Toolchain, build
from handlespec import InputError

_SOURCE = Path(__file__).parent / "preload" / "recorder.cpp"
_FLAGS = ("-shared", "-fPIC", "-fvisibility=hidden", "-ftls-model=initial-exec", "-ldl")
#: Arm NN may be loaded late and locally, where the recorder's own references could not reach it.
_SELF_CONTAINED = "-Wl,--no-undefined"


def build_recorder() -> Path:
    """For the Arm NN whose headers the compiler finds."""
    try:
        # It links with no Arm NN, and a search path meant for one would reach every child process.
        toolchain = replace(Toolchain.from_environment(), ldflags=())
        return build(_SOURCE, toolchain, [*_FLAGS, _SELF_CONTAINED])
    except BuildError as error:
        needs = "the headers of the program's Arm NN (libarmnn-dev, or CXXFLAGS=-I...)"
        raise InputError(f"cannot build the recorder, which needs {needs}: {error}") from None


def run_recorded(command: list[str], recorder: Path, logs: Path) -> int:
    """Gives the status as `subprocess` does. Each process leaves a log in the folder `logs`."""
    # LD_PRELOAD has no way to quote a space in the cache's path.
    preload = logs.parent / "recorder.so"
    preload.symlink_to(recorder)
    environment = os.environ | {
        "HANDLECHECK_RECORDING": str(logs),
        "LD_PRELOAD": f"{preload} {os.environ.get('LD_PRELOAD', '')}".strip(),
        # AddressSanitizer would refuse to start behind another library.
        "ASAN_OPTIONS": f"{os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0",
    }
    try:
        program = subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}") from None
    # A terminal sends the first two to the program as well. However it ends, the trace is written.
    before = {each: signal.signal(each, signal.SIG_IGN) for each in (signal.SIGINT, signal.SIGQUIT)}
    for each in (signal.SIGTERM, signal.SIGHUP):
        before[each] = signal.signal(each, lambda number, _: program.send_signal(number))
    try:
        return program.wait()
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


def end_as(status: int) -> int:
    """Dies of the signal that killed the program, if one did."""
    if status < 0:
        sys.stderr.flush()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    return status
