"""Findings as text and files."""
