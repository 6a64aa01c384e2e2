"""The loop that every checking command runs."""
