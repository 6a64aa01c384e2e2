"""Arm NN's WorkingMemHandle: the private memory of one execution of a network."""

from handlespec.families.workmem.tables import WORKMEM_LEGACY, WORKMEM_OVERLAY

SPECS = (WORKMEM_LEGACY, WORKMEM_OVERLAY)
