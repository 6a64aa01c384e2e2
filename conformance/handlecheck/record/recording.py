"""All the logs of one run, as a file of traces."""

import re
import signal
from collections import Counter
from pathlib import Path

from handlecheck.record.gaps import ALWAYS, Gap
from handlecheck.record.process import Process
from handlecheck.record.transcript import Transcript


class Recording:
    def __init__(self, logs: Path, status: int) -> None:
        self.traces: list[tuple[str, Transcript]] = []
        self._gaps, self._status = Counter[Gap](), status
        self._mismatch: list[str] = []
        for log in sorted(logs.iterdir(), key=lambda log: log.stat().st_mtime_ns):
            process = Process(log, status, self._gaps)
            self._mismatch = self._mismatch or process.mismatch
            for factory, transcript in process.transcripts.items():
                if transcript.calls:
                    name = f"{_plain(process.program)} backend={_plain(factory)}"
                    self.traces.append((name, transcript))
        self.calls = sum(transcript.calls for _, transcript in self.traces)

    def gaps(self) -> list[str]:
        return [*self._gaps_of_this_run(), ALWAYS]

    def text(self) -> str:
        lines = [f"# Recorded by handlecheck. The program {self._ending()}."]
        lines += (f"# Not seen: {gap}." for gap in self.gaps())
        for name, transcript in self.traces:
            lines += ["", f"trace {name}", *transcript.lines]
        return "\n".join([*lines, ""])

    def why_empty(self) -> str:
        likely = (
            "it must load a network, and be linked with Arm NN's shared library, built without "
            "-Bsymbolic-functions"
        )
        causes = "; ".join(self._gaps_of_this_run()) or likely
        return f"nothing was recorded of the program, which {self._ending()}: {causes}"

    def _gaps_of_this_run(self) -> list[str]:
        gaps = [f"{gap.value} ({self._gaps[gap]:,})" for gap in Gap if self._gaps[gap]]
        if self._mismatch:
            theirs, ours = self._mismatch
            gaps.append(
                f"a process uses libarmnn.so.{theirs}, but the compiler found the headers of "
                f"libarmnn.so.{ours}; name the right ones with CXXFLAGS=-I..."
            )
        return gaps

    def _ending(self) -> str:
        if self._status < 0:
            return f"was killed by signal {-self._status} ({signal.strsignal(-self._status)})"
        return f"ended with status {self._status}"


def _plain(name: str) -> str:
    return re.sub(r"[^\w./+-]", "_", name, flags=re.ASCII)
