"""State-machine specifications of tensor memory handles."""
