"""A change to try before writing any C++: a refused import keeps the earlier one."""

from handlespec import built_in

overlay = built_in("ref-overlay")
handle = overlay["handle"]

KEEP_IMPORT = overlay.derive(
    "keep-import",
    handle.derive(
        # The same guards and answer as before, but no effect and no change of state.
        handle["import-misaligned"].but(does=None, then=None),
        handle["import-misaligned-uncovers"].but(
            does=None, states=("owned", "pooled", "over-owned", "over-pooled")
        ),
    ),
)
