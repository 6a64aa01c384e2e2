"""The shortest ways to a mapped handle, and the ordinary lives that are made of them."""

from collections.abc import Iterator

from handlespec.core.boundaries import ORDINARY, Tensor, data


def owned(tensor: Tensor, name: str = "h0") -> list[str]:
    return [f"new {name} {tensor} kind=managed", f"allocate {name}", f"map {name}"]


def lent(tensor: Tensor) -> list[str]:
    made = f"new h0 {tensor} kind=importable"
    return [f"buffer u0 size={tensor.size or 8}", made, "import h0 u0+0 malloc", "map h0"]


def pooled(*tensors: Tensor) -> list[str]:
    """They take turns in one pool. The last is `h0`."""
    calls = []
    for number, tensor in zip(reversed(range(len(tensors))), tensors, strict=True):
        calls += [
            f"new h{number} {tensor} kind=managed",
            f"manage h{number}",
            f"allocate h{number}",
        ]
    return [*calls, "acquire", "map h0"]


def lives() -> Iterator[list[str]]:
    tensor, fill = ORDINARY, f"copy_in h0 {data(ORDINARY.size)}"
    yield [*owned(tensor), fill, "copy_out h0", "unmap h0", *owned(tensor, "h1"), "destroy h0"]
    made = [f"new h{number} {tensor} kind=managed" for number in range(3)]
    plan = [f"{op} h{number}" for op in ("manage", "allocate") for number in range(3)]
    yield [*made, *plan, *["acquire", "map h0", fill, "unmap h0", "release"] * 2]
    yield [*lent(tensor), fill, "copy_out h0", "allocate h0"]
