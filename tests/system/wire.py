"""Speaks the line protocol to a driver with none of the harness in between."""

import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path

from packages import compile_driver

HERE = Path(__file__).parent
ASAN = ("-fsanitize=address", "-O1")
EVERYTHING = "heap,malloc,mmap,descriptors"
STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Werror")


def variant(behaviour, flags=STRICT):
    """The target for one behaviour of variants.cpp."""
    return f"{compile_driver(HERE / 'variants.cpp', *flags)} {behaviour}"


def command(target):
    return shlex.split(target.removeprefix("exec:"))


def _fields(greeting):
    return dict(word.split("=") for word in greeting.split()[2:])


def run(target, script):
    """Sends one trace, written with semicolons, and returns the finished process.

    Its `greeting` is a dictionary, and its `replies` are those to the calls.
    """
    lines = "".join(f"{call.strip()}\n" for call in ["trace", *script.split(";")])
    done = subprocess.run(command(target), input=lines, capture_output=True, text=True, timeout=60)
    _, greeting, *replies = done.stdout.splitlines() or ["", ""]
    done.greeting = _fields(greeting)
    done.replies = replies[1:]
    return done


@contextmanager
def conversation(target):
    """Gives a function that sends one request and returns the reply, or "" if the driver died."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command(target), stdin=pipe, stdout=pipe, text=True) as driver:

        def ask(request):
            print(request, file=driver.stdin, flush=True)
            return driver.stdout.readline().strip()

        ask.process = driver
        assert driver.stdout.readline() == "\n"
        ask.greeting = _fields(driver.stdout.readline())
        assert ask("trace") == "ok"
        yield ask
