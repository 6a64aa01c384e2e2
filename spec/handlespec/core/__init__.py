"""What every family is made of: calls, traces, tables and the abstract heap."""
