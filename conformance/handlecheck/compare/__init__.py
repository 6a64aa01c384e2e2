"""Comparing what an implementation did with what was due."""
