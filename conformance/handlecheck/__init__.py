"""Conformance checks for tensor memory handles."""
