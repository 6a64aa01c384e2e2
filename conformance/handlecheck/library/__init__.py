"""What `handleimpl` promises beyond what the specifications say."""

from collections.abc import Callable
from functools import partial

from handlecheck.library.arrays import ArrayMachine
from handlecheck.library.heap import HeapMachine
from handlecheck.library.undefined import raises_where_undefined
from handlecheck.options import Options
from handlecheck.search.stateful import run_machine
from handlespec.catalog import SPEC_NAMES


def promises(options: Options) -> dict[str, Callable[[], None]]:
    """Searches by name. Each raises if the library breaks its word."""
    examples, seed = options.effort.examples, options.seed
    return {
        "arrays": partial(run_machine, ArrayMachine, examples, seed, raises=True),
        "heap": partial(run_machine, HeapMachine, 4 * examples, seed, raises=True),
        "undefined-calls": partial(raises_where_undefined, SPEC_NAMES, options.effort.reach),
    }
