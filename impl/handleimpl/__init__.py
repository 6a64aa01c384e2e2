"""Tensor memory handles on real memory."""
