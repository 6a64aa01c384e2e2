"""Slips of a refactoring, written without sight of the searches."""
