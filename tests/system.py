"""Targets made from system packages, which `.ci/system-packages` installs.

A test that asks for something missing is skipped, or fails if CI=true. Builds are cached on their
content, so test files and runs share them.
"""

import os
import shlex
import shutil
import sysconfig
from functools import cache
from pathlib import Path

import pytest

from handlecheck.cpp import Toolchain, build, build_armnn_driver

EXAMPLES = Path(__file__).parents[1] / "examples" / "cpp"
ARM64_ROOT = Path(
    os.environ.get("HANDLECHECK_ARM64_ROOT") or Path.home() / ".cache" / "handlecheck-arm64"
)
ARM64_LIBRARIES = ARM64_ROOT / "usr/lib/aarch64-linux-gnu"
ARM64_HEADERS = ARM64_ROOT / "usr/include"


def need(program_or_path, package):
    """The path of a program on PATH, or of a file, that `package` provides."""
    wanted = str(program_or_path)
    found = shutil.which(wanted) or (wanted if "/" in wanted and Path(wanted).exists() else None)
    if found is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"{wanted} is missing: run .ci/system-packages, which provides {package}")
    return Path(found)


def cpuref_target():
    """Debian's build of Arm NN's reference backend."""
    need("c++", "g++")
    need("/usr/include/armnn", "libarmnn-dev")
    libraries = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "")
    backend = need(libraries / "armnn22/Arm_CpuRef_backend.so", "libarmnn-cpuref-backend22")
    return f"armnn:{backend}"


@cache
def neon_target():
    """Debian's arm64 build of Arm NN's Neon backend, under qemu."""
    backend = ARM64_LIBRARIES / "armnn22/Arm_CpuAcc_backend.so"
    need(backend, "libarmnn-cpuacc-backend22:arm64")
    return under_qemu(build_armnn_driver(cross_toolchain()), backend)


@cache
def acl_target():
    """Debian's arm64 build of Compute Library's tensor and memory group, under qemu."""
    need(ARM64_LIBRARIES / "libarm_compute.so", "libarm-compute-dev:arm64")
    flags = [f"-I{ARM64_HEADERS / 'aarch64-linux-gnu'}", "-larm_compute", "-larm_compute_core"]
    return under_qemu(build(EXAMPLES / "acl_allocator.cpp", cross_toolchain(), flags))


@cache
def compile_driver(source, *flags):
    """A driver built for this machine. Append to the result to give it arguments."""
    need("c++", "g++")
    return _exec(build(Path(source), Toolchain(), flags))


def cross_toolchain():
    compiler = need("aarch64-linux-gnu-g++", "g++-aarch64-linux-gnu")
    link = (f"-L{ARM64_LIBRARIES}", f"-Wl,-rpath-link,{ARM64_LIBRARIES}")
    return Toolchain((str(compiler),), (f"-I{ARM64_HEADERS}",), link)


def under_qemu(*command):
    qemu = need("qemu-aarch64", "qemu-user")
    path = f"LD_LIBRARY_PATH={ARM64_LIBRARIES}"
    return _exec(qemu, "-L", "/usr/aarch64-linux-gnu", "-E", path, *command)


def _exec(*command):
    return "exec:" + shlex.join(map(str, command))
