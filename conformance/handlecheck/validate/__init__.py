"""Checking recorded traces, with no implementation."""
