"""Holding an implementation, a recording or a specification to its family's laws."""
