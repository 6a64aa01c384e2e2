"""The built-in families: for each, its operations, tables, laws and generators."""
