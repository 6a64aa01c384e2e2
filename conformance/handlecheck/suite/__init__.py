"""The pytest suite and its plugin."""
