"""Compute Library's CpuAuxTensorHandler and ITensorPack."""

from handlespec.families.auxiliary.handler import ACL_AUX

SPECS = (ACL_AUX,)
