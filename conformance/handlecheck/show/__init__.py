"""A specification's rows as tables and diagrams."""
