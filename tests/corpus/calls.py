"""Short ways to write the calls that most traces begin with."""

BUFFER = "buffer u0 size=64"


def handle(number=0, dtype="float32", shape=1, kind="managed"):
    return f"new h{number} dtype={dtype} shape={shape} kind={kind}"


def handles(count):
    return "; ".join(map(handle, range(count)))


def tensor(number=0, shape=4, dtype="uint8", alignment=0):
    return f"new t{number} dtype={dtype} shape={shape}" + f" alignment={alignment}" * bool(
        alignment
    )


def tensors(*shapes):
    return "; ".join(tensor(number, shape) for number, shape in enumerate(shapes))


def on_each(op, letter, numbers):
    return "; ".join(f"{op} {letter}{number}" for number in numbers)
