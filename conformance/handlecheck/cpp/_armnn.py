"""The driver for Arm NN's dynamic backends."""

import re
import subprocess
from pathlib import Path

from handlecheck.cpp._build import BuildError, Toolchain, build

_SOURCES = Path(__file__).parent / "armnn"
_LOAD_SECONDS = 60
# As GCC, Clang and their linkers report a header or the library that they cannot find.
_ARMNN_IS_MISSING = re.compile(r"fatal error: '?armnn/|(find|for|library) -larmnn")


def build_armnn_driver(toolchain: Toolchain) -> Path:
    """The executable that serves the backend named by its one argument."""
    # The backend may need libarmnn without saying so, though the driver uses little of it.
    flags = ["-idirafter", str(_SOURCES / "stand_ins"), "-rdynamic"]
    flags += ["-Wl,--no-as-needed", "-larmnn", "-ldl"]
    try:
        return build(_SOURCES / "driver.cpp", toolchain, flags)
    except BuildError as error:
        if not _ARMNN_IS_MISSING.search(str(error)):
            raise
        raise BuildError(
            "Arm NN's headers or library were not found: install them (on Debian or Ubuntu, "
            "`apt install libarmnn-dev`), or point at your own build with CXXFLAGS=-I... "
            f"and LDFLAGS=-L...\n{error}"
        ) from None


def armnn_command(backend: str) -> list[str]:
    """The command that serves the tensor handles of the dynamic backend at this path."""
    library = Path(backend).expanduser().absolute()
    if not library.is_file():
        raise BuildError(
            f"no Arm NN backend at {library}: give the path of a file such as "
            "Arm_CpuRef_backend.so (on Debian, `apt install libarmnn-cpuref-backend22`)"
        )
    command = [str(build_armnn_driver(Toolchain.from_environment())), str(library)]
    try:
        # With no input the driver loads the backend, greets and exits.
        trial = subprocess.run(
            command, input=b"", capture_output=True, timeout=_LOAD_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise BuildError(f"{library} did not load within {_LOAD_SECONDS} s") from None
    except OSError as error:
        raise BuildError(
            f"cannot run the driver {command[0]}: {error.strerror}. "
            "If CXX is a cross-compiler, run that file through an exec: target"
        ) from None
    if trial.returncode != 0:
        said = trial.stderr.decode(errors="replace").strip()
        raise BuildError(said or f"the driver died loading {library} (status {trial.returncode})")
    return command
