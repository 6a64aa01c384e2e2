"""Slips of a port or an optimisation, written without sight of the searches."""
