"""How large an input may be. Anything beyond is refused before work starts on it."""

LINE_BYTES = 64 << 20
MEMORY_BYTES = 1 << 30
RANK = 6
OBJECTS_IN_TRACE = 100_000
OBJECTS_IN_SCOPE = 4
STATES_IN_SCOPE = 200_000
