"""Compute Library's CPU tensor, its allocator and its memory group."""

from handlespec.families.allocator.v18_05 import ACL_18_05
from handlespec.families.allocator.v23_11 import ACL_23_11
from handlespec.families.allocator.v24_11 import ACL_24_11

SPECS = (ACL_18_05, ACL_23_11, ACL_24_11)
