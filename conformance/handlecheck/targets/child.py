"""A driver in a child process, which may die or fall silent at any moment."""

import fcntl
import os
import re
import select
import signal
import time
from contextlib import suppress
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired
from typing import IO

from handlecheck.targets.greeting import PREFIX
from handlespec import InputError
from handlespec.core import limits
from handlespec.core.outcomes import HANG, SEGV

_PIPE_BYTES = 1 << 20
#: A larger buffer would be mapped afresh for each read, which costs more than a round trip.
_CHUNK = 1 << 16
_OUTPUT_KEPT = 1 << 14
_START_SECONDS, _END_SECONDS = 60, 5
_SANITIZER = re.compile(r"Sanitizer: ?(\S+)|: runtime error: ")


class Child:
    def __init__(self, command: list[str]) -> None:
        #: How the process ended, as an outcome.
        self.death: str | None = None
        self._unsent, self._unread = memoryview(b""), bytearray()
        self._printed = b""
        #: It has yet to greet, or to answer.
        self._busy = True
        # Kills the whole process group when its input closes, even if this process is killed.
        self._warden = Popen(
            ["/bin/sh", "-c", "read _; kill -9 0"],
            stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, process_group=0,
        )  # fmt: skip
        try:
            self._process = Popen(
                command, stdin=PIPE, stdout=PIPE, stderr=PIPE, process_group=self._warden.pid
            )
        except OSError as error:
            self._warden.communicate()
            raise InputError(f"cannot run {command[0]}: {error.strerror}") from None
        self._pipes = (self._process.stdin, self._process.stdout, self._process.stderr)
        self._in, self._out, self._err = map(_unblocked, self._pipes)

    @property
    def output(self) -> str:
        """The last of what the implementation printed."""
        return self._printed.decode(errors="replace")

    def forget_output(self) -> None:
        self._printed = b""

    def greeting(self) -> str:
        deadline = time.monotonic() + _START_SECONDS
        while not self.death and (left := deadline - time.monotonic()) > 0:
            for line in self.receive(1, left):
                if line.startswith(PREFIX):
                    return line
        self.close()
        fate = "ended" if self.death not in (HANG, None) else f"ran for {_START_SECONDS} s"
        said = "\n".join(self.output.strip().splitlines()[-12:])
        raise InputError(said or f"the driver {fate} without a greeting; see docs/protocol.md")

    def send(self, requests: str) -> None:
        """As much as fits in the pipe. `receive` sends the rest."""
        self._busy = True
        self._unsent = self._write(memoryview(requests.encode()))

    def receive(self, count: int, patience: float) -> list[str]:
        """`count` replies, or as many as came before `death`."""
        poll = select.poll()
        poll.register(self._out, select.POLLIN)
        poll.register(self._err, select.POLLIN)
        if unsent := self._unsent:
            poll.register(self._in, select.POLLOUT)
        missing = count - self._unread.count(b"\n")
        deadline = time.monotonic() + patience
        while missing > 0 and not self.death:
            ready = dict(poll.poll(max(0, deadline - time.monotonic()) * 1000))
            if self._in in ready and not (unsent := self._write(unsent)):
                poll.unregister(self._in)
            if self._err in ready and not self._keep_output():
                poll.unregister(self._err)
            if self._out in ready:
                received = self._read()
                missing -= received.count(b"\n")
                deadline = time.monotonic() + patience
                if missing > 2000 and len(received) < _CHUNK:
                    time.sleep(0.001)  # Waking for each trace would cost more than it saves.
            elif time.monotonic() >= deadline:
                self.death = self._cause_of_death(0)
        self._busy = False
        *replies, rest = self._unread.decode("latin-1").split("\n", count)
        self._unread = bytearray(rest, "latin-1")
        return (
            [reply.rstrip("\r") for reply in replies] if "\r" in "".join(replies[:1]) else replies
        )

    def finish(self) -> None:
        """Lets a driver that is waiting for input end by itself, and so write its coverage data."""
        if self._process.stdin and not (self.death or self._busy or self._process.stdin.closed):
            self._process.stdin.close()
            with suppress(TimeoutExpired):
                self._process.wait(_END_SECONDS)
        self.close()

    def close(self) -> None:
        if self._warden.returncode is None:
            self._warden.communicate()
            self._process.kill()
            self._process.wait()
            for pipe in filter(None, self._pipes):
                pipe.close()

    def _write(self, unsent: memoryview) -> memoryview:
        try:
            return unsent[os.write(self._in, unsent) :] if unsent else unsent
        except BlockingIOError:
            return unsent
        except BrokenPipeError:
            return unsent[:0]

    def _read(self) -> bytes:
        if not (chunk := os.read(self._out, _CHUNK)):
            self.death = self._cause_of_death(5)
        self._unread += chunk
        size = len(self._unread)
        if size > limits.LINE_BYTES and size - self._unread.rfind(b"\n") > limits.LINE_BYTES:
            self.death = HANG
            self.close()
            raise InputError(f"a reply is over the limit of {limits.LINE_BYTES} characters")
        return chunk

    def _keep_output(self) -> bool:
        with suppress(BlockingIOError):
            chunk = os.read(self._err, _CHUNK)
            self._printed = (self._printed + chunk)[-_OUTPUT_KEPT:]
            return bool(chunk)
        return False

    def _cause_of_death(self, wait: float) -> str:
        status = None
        with suppress(TimeoutExpired):
            status = self._process.wait(wait)
        for _ in range(_PIPE_BYTES // _CHUNK):
            self._keep_output()
        self.close()
        if status is None:
            return HANG
        if report := _SANITIZER.search(self.output):
            return SEGV if report[1] in ("SEGV", "DEADLYSIGNAL") else "crash sanitizer"
        # A shell or adb in between passes a signal on as 128 plus its number.
        with suppress(ValueError):
            name = signal.Signals(-status if status < 0 else status - 128).name
            return f"crash {name.removeprefix('SIG').lower().replace('abrt', 'abort')}"
        return "crash exit"


def _unblocked(pipe: IO[bytes] | None) -> int:
    assert pipe
    os.set_blocking(pipe.fileno(), False)
    with suppress(AttributeError, OSError):
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    return pipe.fileno()
