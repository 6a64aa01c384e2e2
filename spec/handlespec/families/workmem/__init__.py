"""Arm NN's WorkingMemHandle: the private memory of one execution of a network."""

from handlespec.families.workmem.tables import (
    WORKMEM_22_08,
    WORKMEM_23_02,
    WORKMEM_LEGACY,
    WORKMEM_OVERLAY,
)

SPECS = (WORKMEM_LEGACY, WORKMEM_22_08, WORKMEM_OVERLAY, WORKMEM_23_02)
