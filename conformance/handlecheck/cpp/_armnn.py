"""The driver for Arm NN's dynamic backends."""

import re
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

from handlecheck.cpp._build import BuildError, Toolchain, build

_SOURCES = Path(__file__).parent / "armnn"
_LOAD_SECONDS = 60
# As GCC, Clang and their linkers report a header or the library that they cannot find.
_ARMNN_IS_MISSING = re.compile(r"fatal error: '?armnn/|(find|for|library) -larmnn")
_WORKLOAD_FACTORY_IS_MISSING = re.compile(r"fatal error: '?backendsCommon/WorkloadFactory")
# The driver's exit status if the backend makes its handles by a workload factory.
_NEEDS_WORKLOAD_FACTORY = 3


def registry_source() -> str:
    """The C++ of the class to which a backend hands its factories, without its includes."""
    header = (_SOURCES / "registry.hpp").read_text()
    return header[header.index("namespace armnn {") :]


def build_armnn_driver(toolchain: Toolchain) -> Path:
    """The executable that serves the backend named by its one argument."""
    # The backend may need libarmnn without saying so, though the driver uses little of it.
    flags = ["-idirafter", str(_SOURCES / "stand_ins"), "-rdynamic"]
    flags += ["-Wl,--no-as-needed", "-larmnn", "-ldl"]
    try:
        return build(_SOURCES / "driver.cpp", toolchain, flags)
    except BuildError as error:
        if _WORKLOAD_FACTORY_IS_MISSING.search(str(error)):
            raise BuildError(
                "this backend makes its handles by a workload factory, whose header Arm NN "
                "installs only from 22.02 on: add -ISOURCE/src/backends to CXXFLAGS, "
                "where SOURCE is Arm NN's source tree"
            ) from None
        if _ARMNN_IS_MISSING.search(str(error)):
            raise BuildError(
                "Arm NN's headers or library were not found: install them (on Debian or Ubuntu, "
                "`apt install libarmnn-dev`), or point at your own build with CXXFLAGS=-I... "
                f"and LDFLAGS=-L...\n{error}"
            ) from None
        raise


def armnn_command(backend: str) -> list[str]:
    """The command that serves the tensor handles of the dynamic backend at this path."""
    library = Path(backend).expanduser().absolute()
    if not library.is_file():
        raise BuildError(
            f"no Arm NN backend at {library}: give the path of a file such as "
            "Arm_CpuRef_backend.so (on Debian, `apt install libarmnn-cpuref-backend22`)"
        )
    toolchain = Toolchain.from_environment().running_in_place()
    trial = _try_to_load(library, toolchain)
    if trial.returncode == _NEEDS_WORKLOAD_FACTORY:
        cxxflags = (*toolchain.cxxflags, "-DHANDLECHECK_WORKLOAD_FACTORY")
        trial = _try_to_load(library, replace(toolchain, cxxflags=cxxflags))
    if trial.returncode == 0:
        return list(trial.args)
    said = trial.stderr.decode(errors="replace").strip()
    if trial.returncode < 0:
        raise BuildError(
            f"loading {library} killed the driver ({signal.strsignal(-trial.returncode)}). "
            "That happens if the backend was built with other Arm NN headers than the driver: "
            f"point CXXFLAGS=-I... and LDFLAGS=-L... at the Arm NN that it was built with\n{said}"
        )
    raise BuildError(said or f"the driver gave status {trial.returncode} on loading {library}")


def _try_to_load(library: Path, toolchain: Toolchain) -> subprocess.CompletedProcess[bytes]:
    """With no input the driver loads the backend, greets and exits."""
    command = [str(build_armnn_driver(toolchain)), str(library)]
    try:
        return subprocess.run(
            command, input=b"", capture_output=True, timeout=_LOAD_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise BuildError(f"{library} did not load within {_LOAD_SECONDS} s") from None
    except OSError as error:
        raise BuildError(
            f"cannot run the driver {command[0]}: {error.strerror}. "
            "If CXX is a cross-compiler, run that file through an exec: target"
        ) from None
