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

from handlecheck.cpp import Toolchain, build, build_armnn_driver, include_dir

EXAMPLES = Path(__file__).parents[1] / "examples" / "cpp"
CACHE = Path.home() / ".cache"
MULTIARCH = sysconfig.get_config_var("MULTIARCH") or ""

ARM64_ROOT = Path(os.environ.get("HANDLECHECK_ARM64_ROOT") or CACHE / "handlecheck-arm64")
ARM64_LIBRARIES = ARM64_ROOT / "usr/lib/aarch64-linux-gnu"
ARM64_HEADERS = ARM64_ROOT / "usr/include"

# Arm NN 23.08 and Compute Library 24.11, with the C and C++ libraries that they need.
DEBIAN13_ROOT = Path(os.environ.get("HANDLECHECK_DEBIAN13_ROOT") or CACHE / "handlecheck-debian13")
DEBIAN13_LIBRARIES = DEBIAN13_ROOT / "usr/lib" / MULTIARCH
DEBIAN13_HEADERS = DEBIAN13_ROOT / "usr/include"


def need(program_or_path, package):
    """The path of a program on PATH, or of a file, that `package` provides."""
    wanted = str(program_or_path)
    found = shutil.which(wanted) or (wanted if "/" in wanted and Path(wanted).exists() else None)
    if found is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"{wanted} is missing: run .ci/system-packages, which provides {package}")
    return Path(found)


def actionlint():
    fetched = CACHE / "handlecheck-tools/bin/actionlint"
    return need(shutil.which("actionlint") or fetched, "actionlint")


def cpuref_target():
    """Debian 12's build of Arm NN's reference backend, 20.08."""
    need("c++", "g++")
    need("/usr/include/armnn", "libarmnn-dev")
    libraries = Path("/usr/lib", MULTIARCH)
    backend = need(libraries / "armnn22/Arm_CpuRef_backend.so", "libarmnn-cpuref-backend22")
    return f"armnn:{backend}"


def cpuref_23_08_backend():
    """The file of Debian 13's reference backend. It needs `debian13_toolchain`."""
    need("c++", "g++")
    backend = DEBIAN13_LIBRARIES / "armnn33/Arm_CpuRef_backend.so"
    return need(backend, "Debian 13's libarmnn-cpuref-backend33")


@cache
def cpuref_23_08_target():
    backend = cpuref_23_08_backend()
    return _exec(build_armnn_driver(debian13_toolchain()), backend)


@cache
def mock_backend():
    """The file of a backend for Arm NN 23.08, which behaves as the variable MOCK says."""
    sources = include_dir().parent / "armnn"
    flags = ("-O0", "-w", "-shared", "-fPIC", f"-I{sources}", f"-I{sources / 'stand_ins'}")
    source = Path(__file__).parent / "system" / "mock_backend.cpp"
    return build(source, debian13_toolchain(), (*flags, "-larmnn"))


@cache
def acl_24_11_target(source=EXAMPLES / "acl_allocator.cpp", *flags):
    """A driver on Debian 13's Compute Library."""
    need(DEBIAN13_LIBRARIES / "libarm_compute.so", "Debian 13's libarm-compute-dev")
    flags = (f"-I{DEBIAN13_HEADERS / MULTIARCH}", *flags, "-larm_compute")
    return _exec(build(source, debian13_toolchain(), flags))


def opencl_target(variant):
    """Compute Library 24.11's CLTensor on PoCL, as a variant of system/opencl_variants.cpp."""
    need("/etc/OpenCL/vendors/pocl.icd", "pocl-opencl-icd")
    need(Path("/usr/lib", MULTIARCH, "libOpenCL.so"), "ocl-icd-opencl-dev")
    source = Path(__file__).parent / "system" / "opencl_variants.cpp"
    return f"{acl_24_11_target(source, '-O0', '-w')} {variant}"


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


def libcxx_toolchain():
    """Clang with the standard library that Android uses."""
    need("/usr/include/c++/v1", "libc++-dev")
    return Toolchain((str(need("clang++", "clang")),), ("-stdlib=libc++",))


def debian13_toolchain():
    """This machine's compiler, making programs that run on Debian 13's libraries."""
    return debian13_folders().running_in_place()


def debian13_folders():
    """All that a user of `armnn:` says of another Arm NN: its `include` and its `lib`."""
    need("c++", "g++")
    need(DEBIAN13_ROOT / "unpacked", "Debian 13's libraries")
    return Toolchain(cxxflags=(f"-I{DEBIAN13_HEADERS}",), ldflags=(f"-L{DEBIAN13_LIBRARIES}",))


def environment_for(toolchain):
    """The variables that give a command this toolchain."""
    return {
        "CXX": shlex.join(toolchain.compiler),
        "CXXFLAGS": shlex.join(toolchain.cxxflags),
        "LDFLAGS": shlex.join(toolchain.ldflags),
    }


def under_qemu(*command):
    qemu = need("qemu-aarch64", "qemu-user")
    path = f"LD_LIBRARY_PATH={ARM64_LIBRARIES}"
    return _exec(qemu, "-L", "/usr/aarch64-linux-gnu", "-E", path, *command)


def _exec(*command):
    return "exec:" + shlex.join(map(str, command))
