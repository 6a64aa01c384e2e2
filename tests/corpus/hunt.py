"""The product's own list of sources, run on a broken implementation without the scenarios."""

from contextlib import ExitStack
from dataclasses import replace

from handlecheck.engine.campaign import Campaign
from handlecheck.engine.finding import Finding
from handlecheck.engine.oracle import Oracle
from handlecheck.options import Options
from handlecheck.oracles.choice import diff_oracle, oracle_for
from handlecheck.sources.catalog import sources_for

from .registry import Fault


def by_test(fault: Fault, options: Options) -> list[Finding]:
    with ExitStack() as stack:
        options = replace(options, in_process=fault.in_python)
        return _findings(oracle_for(fault.target(), fault.spec_name, options, stack)[0], options)


def by_diff(fault: Fault, options: Options) -> list[Finding]:
    """Against its correct twin."""
    with ExitStack() as stack:
        options = replace(options, in_process=fault.in_python)
        return _findings(
            diff_oracle(f"ctypes:{fault.spec_name}", fault.target(), options, stack), options
        )


def _findings(oracle: Oracle, options: Options) -> list[Finding]:
    campaign = Campaign(oracle, options)
    for source in sources_for(oracle, options):
        if source.name != "scenarios":
            campaign.search(*source)
    return campaign.triage.findings
