"""Files of varied traces: the wide search's moves, recorded on the built-in implementation."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from random import Random

from handlecheck.engine.replay import play
from handlecheck.oracles.specification import Specification
from handlecheck.sources.repertoire import Repertoire
from handlecheck.sources.swarm import Swarm
from handlecheck.sources.writer import Writer
from handlecheck.storage import write_atomically
from handlecheck.targets.target import Target
from handlespec import built_in
from handlespec.core.caller import END
from handlespec.core.palette import Palette
from handlespec.core.traces import Trace

from .measure import kept_file

_CALLS_IN_A_PART = 10_000


def recording(spec_name: str, calls: int) -> Path:
    """A file of at least so many calls, in which no trace is repeated."""
    path = kept_file(f"{spec_name}-{calls}.trace")
    if not path.exists():
        record = partial(_part, spec_name, min(calls, _CALLS_IN_A_PART))
        with ProcessPoolExecutor() as pool:
            write_atomically(path, "".join(pool.map(record, range(0, calls, _CALLS_IN_A_PART))))
    return path


def _part(spec_name: str, calls: int, seed: int) -> str:
    rng, texts = Random(seed), []
    with Target(f"ctypes:{spec_name}", in_process=True) as target:
        oracle = Specification(built_in(spec_name), target, misuse=False)
        repertoire = Repertoire(oracle)
        while calls > 0:
            planner, palette = oracle.planner(), Palette(rng, repertoire.dtypes, reach=64)
            swarm = Swarm(Writer(planner, repertoire, palette, crowd=8))
            swarm.open()
            swarm.wander(rng.randint(100, 600))
            planner.add(END)
            lines = play(target, planner.plan().calls()).lines
            texts.append(f"{Trace(f'random-{seed}-{calls}', lines)}\n")
            calls -= len(lines)
    return "".join(texts)
