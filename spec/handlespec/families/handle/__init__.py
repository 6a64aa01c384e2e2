"""Arm NN's CPU tensor handles and their pooling memory manager."""

from handlespec.families.handle.ref import (
    REF_20_08,
    REF_21_11,
    REF_23_08,
    REF_24,
    REF_LEGACY,
    REF_OVERLAY,
)
from handlespec.families.handle.sample import SAMPLE

SPECS = (REF_20_08, REF_21_11, REF_LEGACY, REF_OVERLAY, REF_23_08, REF_24, SAMPLE)
