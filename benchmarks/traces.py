"""Files of varied traces: a family's random moves, recorded on the built-in implementation."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from random import Random

from handlecheck.compare.dialogue import Dialogue
from handlecheck.compare.lockstep import Lockstep
from handlecheck.storage import write_atomically
from handlecheck.targets.target import Target
from handlespec import Spec, built_in
from handlespec.core.caller import END
from handlespec.core.family import Progress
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
        while calls > 0:
            trace = _trace(built_in(spec_name), target, rng, f"random-{seed}-{calls}")
            texts.append(f"{trace}\n")
            calls -= len(trace.lines)
    return "".join(texts)


def _trace(spec: Spec, target: Target, rng: Random, name: str) -> Trace:
    run = Lockstep(spec, Dialogue(target), misuse=False)
    progress = Progress(rng, run.world, lambda: None)
    for move in rng.choices(spec.family.generators, k=rng.randint(4, 24)):
        for text in move(progress):
            run.add(spec.family.call(text))
            if run.over:
                break
        run.probe()
        if run.over:
            break
    run.add(END)
    if run.failure():
        raise SystemExit(f"{target.name} departs from its specification")
    return Trace(name, run.dialogue.lines)
