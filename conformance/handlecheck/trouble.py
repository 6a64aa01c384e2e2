"""What stopped a command, in the one line that the user sees."""

import sys
lazy import traceback


def describe_trouble(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, BrokenPipeError):
        return "the output was closed before all was written"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    # Not imported, as that may be just what failed.
    errors = sys.modules.get("handlespec.core.errors")
    if errors and isinstance(error, errors.InputError):
        return str(error)
    if sys.flags.dev_mode:
        traceback.print_exception(error)
    frames = traceback.extract_tb(error.__traceback__)
    place = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
    said = " ".join(str(error).split())[-300:]
    return f"{type(error).__name__}{place}: {said} (PYTHONDEVMODE=1 shows the traceback)"
