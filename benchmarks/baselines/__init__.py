"""The same jobs done without handlecheck: by plain Hypothesis, and by SPIN."""
