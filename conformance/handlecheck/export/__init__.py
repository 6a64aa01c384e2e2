"""A trace as a test that runs without the specification."""
