"""Every change of behaviour between two specifications or implementations."""
