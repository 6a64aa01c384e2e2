"""What a recording can miss. Each is told to the user, and written at the top of the file."""

from enum import Enum


class Gap(Enum):
    WORKLOAD_FACTORY = "handles made by a workload factory in place of a tensor handle factory"
    UNKNOWN_OBJECT = "calls on handles and managers that no registered factory made or uses"
    NO_MANAGER = "calls of Manage on a backend that registered no memory manager"
    OUTSIDE_HEAP = "the size and the freeing of buffers that malloc did not give, as on a stack"
    TOO_LARGE = "copies too large for a line"
    UNFINISHED = "calls that had not returned when their process ended"
    PROTECTED = "virtual functions whose table could not be changed"
    LOG_CUT = "the rest of each log that could not be written, as on a full disk"
    LIMIT = "the rest of each trace that reached a limit on its objects, managers or tensors"


ALWAYS = (
    "reads and writes through mapped addresses, leaks, and the constant and pass-through handles "
    "inside Arm NN itself"
)
