"""Compute Library's CpuAuxTensorHandler and ITensorPack."""

from handlespec.auxiliary.handler import ACL_AUX

SPECS = (ACL_AUX,)
