"""Reaching an implementation: its process and the line protocol."""
