"""Measurements of what handlecheck catches, and how fast. Run `python -m benchmarks --help`."""
