"""Faults in C++: the kit's test variants of the template's `ref-overlay` handle."""

import shlex
from functools import cache
from pathlib import Path

from handlecheck.cpp import Toolchain, build

from .calls import BUFFER, handle
from .handles import FILL, GOOD, LENT, MISALIGNED, OTHER
from .registry import Fault

ALLOCATED = f"{handle()}; allocate h0"


@cache
def _driver():
    return build(Path(__file__).parents[1] / "system" / "variants.cpp", Toolchain(), ())


def _variant(behaviour, trace):
    def target():
        return f"exec:{shlex.quote(str(_driver()))} {behaviour}"

    return Fault(f"cpp-{behaviour}", "ref-overlay", trace, target, in_python=False)


SEGFAULT = _variant("segfault", f"{ALLOCATED}; map h0")
LEAK = _variant("leak", f"{ALLOCATED}; end")
OVERRUN = _variant("overrun", f"{ALLOCATED}; {FILL}")
FOREIGN_FREE = _variant("free-callers-buffer", f"{LENT}; {GOOD}; end")
THIRD_IMPORT = _variant("third-import-ignored", f"{LENT}; {GOOD}; {GOOD}; {OTHER}; map h0")
SECOND_ACQUIRE = _variant(
    "second-acquire-lost", f"{handle()}; manage h0; acquire; release; acquire; map h0"
)
WIPED_STORAGE = _variant(
    "refusal-wipes-storage", f"{BUFFER}; {ALLOCATED}; {FILL}; {GOOD}; {MISALIGNED}; copy_out h0"
)
