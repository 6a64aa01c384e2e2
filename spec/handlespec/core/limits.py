"""How large an input may be. Anything beyond is refused before work starts on it."""

LINE_BYTES = 64 << 20
#: The most that one call can move, as two hex digits a byte on one line.
MOVED_BYTES = LINE_BYTES // 2
#: A caller's buffer, which a driver must really make.
MEMORY_BYTES = 1 << 30
#: A tensor, which need never be touched.
TENSOR_BYTES = 16 << 30
MANAGERS = 1000
RANK = 6
OBJECTS_IN_TRACE = 100_000
OBJECTS_IN_SCOPE = 4
STATES_IN_SCOPE = 200_000
