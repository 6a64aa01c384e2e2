"""What the C++ throws, and what stands in for the ways in which it dies."""


class Abort(AssertionError):
    """The C++ would have failed an assertion here."""


class Segfault(Exception):
    """The C++ would have touched a bad address here."""


class NullPointerException(Exception):
    """Arm NN: the handle has no memory to show."""


class InvalidArgumentException(Exception):
    """Arm NN: a second allocation, or a bad binding id."""


class RuntimeException(Exception):
    """Arm NN of 2024: misuse that earlier versions assert against."""


class ComputeError(RuntimeError):
    """Compute Library's failed check, a `std::runtime_error`."""


class OutOfRange(LookupError):
    """`std::out_of_range`: no such layer or binding."""
