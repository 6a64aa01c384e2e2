"""Finding failures and making them short."""
