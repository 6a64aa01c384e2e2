"""Automatic mutants of `handleimpl`, against the searches with `--misuse`, then the unit tests."""

import json
import time
import tomllib
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

from ..measure import kept_file, share, table
from .mutants import Mutant, mutants
from .trial import BY_LOADING, BY_SEARCHES, BY_UNIT_TESTS, SURVIVED, Trials

_LIST = Path(__file__).with_name("survivors.toml")
_EQUIVALENT, _UNEXPLAINED = "equivalent", "unexplained"
_ONE_IN = 40

Result = dict[str, Any]


def run(given: Namespace) -> None:
    path = given.results or kept_file("mutants.jsonl")
    wanted = [mutant for mutant in mutants() if given.only in mutant.place]
    entries = tomllib.loads(_LIST.read_text())["survivors"]
    if given.sample:
        wanted = Random(1).sample(wanted, -(-len(wanted) // _ONE_IN))
    screened = dict(_results(wanted, "quick", path))
    # The default depth costs a whole run, which is spared for those listed as equivalent.
    again = [
        mutant
        for mutant, result in screened.items()
        if result["fate"] == BY_UNIT_TESTS
        or (result["fate"] == SURVIVED and (given.full or _kind(result, entries) != _EQUIVALENT))
    ]
    results = (screened | dict(_results(again, "default", path))).values()
    killed = [result for result in results if result["fate"] != SURVIVED]
    survivors = [
        (result["place"], result["change"], _kind(result, entries))
        for result in results
        if result["fate"] == SURVIVED
    ]
    unexplained = [(place, f"`{line}`") for place, line, kind in survivors if kind == _UNEXPLAINED]
    fates = Counter(f"killed by {result['fate']}, at depth {result['depth']}" for result in killed)
    fates.update(f"survived: {kind}" for _, _, kind in survivors)
    equivalent = sum(kind == _EQUIVALENT for _, _, kind in survivors)
    killers = Counter(result["fate"] for result in killed)
    loadable = len(results) - killers[BY_LOADING]
    table("Mutants (survivors are model-labelled)", ("fate", "mutants"), [
        *sorted(fates.items()),
        ("killed by the searches, of those that load", share(killers[BY_SEARCHES], loadable)),
        ("killed only by unit tests, of those that load", share(killers[BY_UNIT_TESTS], loadable)),
        ("killed, of all", share(len(killed), len(results))),
        ("killed, of those not equivalent", share(len(killed), len(results) - equivalent)),
        ("seconds for each kill", sum(each["seconds"] for each in killed) / max(len(killed), 1)),
    ])  # fmt: skip
    table(f"Survivors that {_LIST.name} does not explain", ("place", "change"), unexplained)


def _results(wanted: list[Mutant], depth: str, path: Path) -> Iterator[tuple[Mutant, Result]]:
    """Each is added to the file at once, and taken from there by a later run."""
    path.parent.mkdir(parents=True, exist_ok=True)
    trials = None
    with path.open("a+", buffering=1) as file:
        file.seek(0)
        known = {Mutant(*r["mutant"]): r for r in map(json.loads, file) if r["depth"] == depth}
        for mutant in wanted:
            if mutant not in known:
                trials = trials or Trials(depth)
                start, fate = time.perf_counter(), trials.fate(mutant)
                known[mutant] = {
                    "mutant": mutant,
                    "place": mutant.place,
                    "depth": depth,
                    "fate": fate,
                    "seconds": round(time.perf_counter() - start, 3),
                    "change": mutant.change() if fate == SURVIVED else "",
                }
                print(json.dumps(known[mutant]), file=file)
            yield mutant, known[mutant]


def _kind(survivor: Result, entries: list[dict[str, Any]]) -> str:
    for entry in entries:
        if survivor["place"] in entry["places"] and survivor["change"] in entry["changes"]:
            return str(entry["kind"])
    return _UNEXPLAINED
