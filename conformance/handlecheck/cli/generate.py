"""`handlecheck generate`."""

import sys
from argparse import Namespace

from handlecheck.cli import AGREES
from handlecheck.model.cache import graphs_of, scopes_of
from handlecheck.model.prediction import predicted
from handlecheck.options import DEPTHS, Options
from handlecheck.report.text import plural, wrap
from handlecheck.sources.vectors import VectorTour
from handlecheck.specs import load_spec
from handlespec import InputError


def run(given: Namespace) -> int:
    spec = load_spec(given.spec)
    scopes = scopes_of(spec.family, Options.objects, DEPTHS[given.depth].reach)
    tours = [VectorTour(spec, graph) for graph in graphs_of([spec], scopes, misuse=False)]
    traces = calls = 0
    # What every driver takes comes first.
    parts = (VectorTour.basic, VectorTour.optional, VectorTour.through_mappings)
    for steps in (steps for part in parts for tour in tours for steps in part(tour)):
        outcomes = zip(steps, predicted(steps), strict=True)
        print("\n".join(["trace", *(f"{step.call.text} -> {due}" for step, due in outcomes)]))
        traces, calls = traces + 1, calls + len(steps)
    if not traces:
        raise InputError(f"{given.spec} allows no call in any scope of its family")
    for tour in tours:
        coverage = f"{tour.graph.describe()}; {tour.taken:,} of {tour.transitions:,} transitions"
        print(wrap(coverage), file=sys.stderr)
    print(f"{plural(traces, 'trace')}, {plural(calls, 'call')}", file=sys.stderr)
    return AGREES
