"""Proving the laws of a specification, or refuting them."""
