"""Every reachable state of a specification, as NumPy tables."""
