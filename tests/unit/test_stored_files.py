"""What is kept in the cache, and how a user's files are written."""

import os
import pickle
import stat
from pathlib import Path

import numpy as np
import pytest

from handlecheck.model import cache
from handlecheck.model.plain import from_bytes, to_parts
from handlecheck.storage import write_atomically
from handlespec import Address
from handlespec.core.step import Wrote
from handlespec.core.table import MISUSE


def to_bytes(value):
    return b"".join(to_parts(value))


def test_plain_data_comes_back_with_its_types():
    value = {
        "a": [1, True, 1.0, None, (), []],
        (2, "é"): (Wrote(Address("u0", 4), b"\0\n"), MISUSE),
    }
    assert repr(from_bytes(bytearray(to_bytes(value)))) == repr(value)


def test_arrays_come_back_aligned_and_writable():
    arrays = [np.array([True]), np.arange(6).reshape(2, 3).T, np.zeros((0, 4), np.int16)]
    for kept, array in zip(from_bytes(bytearray(to_bytes(arrays))), arrays, strict=True):
        np.testing.assert_array_equal(kept, array, strict=True)
        assert kept.flags.aligned and kept.flags.writeable


@pytest.mark.parametrize("value", [print, np.array([None]), Path()])
def test_anything_else_is_not_stored(value):
    with pytest.raises(TypeError, match="not plain data"):
        to_bytes(value)


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def sealed(data):
    return lambda path: path.write_bytes(cache._checksum("key", data) + data)


def linked(path):
    path.unlink()
    path.symlink_to(Path("mine").absolute())


def given_away(path):
    sealed(to_bytes("forged"))(path)
    try:
        os.chown(path, 12345, -1)
    except PermissionError:
        pytest.skip("only root can give a file away")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(path.read_bytes().replace(b"first", b"worst")),
        lambda path: path.write_bytes(path.read_bytes()[:20]),
        lambda path: path.write_bytes(path.with_name("other").read_bytes()),
        sealed(pickle.dumps(MakesAFolder())),
        sealed(b'[["ran"],[["os.mkdir",[0]],["list",[1]]]]\n'),
        sealed(b'[["O",0,1],[["array",[0,1,2]],["list",[3]]]]\n' + bytes(8)),
        linked,
        given_away,
    ],
)
def test_a_damaged_or_hostile_entry_is_made_again(spoil, monkeypatch):
    monkeypatch.setenv("HANDLECHECK_CACHE", "cache")
    Path("mine").write_text("mine")
    cache.remembered("other", lambda: "other")
    cache.remembered("key", lambda: "first")
    spoil(Path("cache/graphs/key"))
    assert cache.remembered("key", lambda: "second") == "second"
    assert cache.remembered("key", lambda: "third") == "second"
    assert not Path("ran").exists()
    assert Path("mine").read_text() == "mine"


def test_a_pipe_is_written_to_and_stays_a_pipe():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:  # noqa: PTH123
        write_atomically(Path("pipe"), "report")
        assert reader.read() == b"report"
    assert Path("pipe").is_fifo()


def test_a_file_keeps_its_mode_and_a_link_to_it_stays_a_link():
    Path("file").touch(0o640)
    Path("link").symlink_to("file")
    write_atomically(Path("link"), "new")
    assert (Path("file").read_text(), stat.S_IMODE(Path("file").stat().st_mode)) == ("new", 0o640)
    assert Path("link").is_symlink()
