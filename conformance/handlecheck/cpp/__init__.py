"""The C++ driver kit, and the driver behind ``armnn:BACKEND.so``."""

from handlecheck.cpp._armnn import armnn_command, build_armnn_driver, registry_source
from handlecheck.cpp._build import BuildError, Toolchain, build, include_dir

__all__ = [
    "BuildError",
    "Toolchain",
    "armnn_command",
    "build",
    "build_armnn_driver",
    "include_dir",
    "registry_source",
]
