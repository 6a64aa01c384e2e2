"""For each family, the adapter that users subclass and the world that calls it."""
