"""The conformance suite's searches of the library notice when it breaks its word."""

import pytest

from command import handlecheck
from handlecheck.library import promises
from handlecheck.options import Options
from handleimpl import Heap, TensorHandle
from handleimpl.acl.regions import Region


@pytest.mark.parametrize(
    ("promise", "owner", "method", "broken"),
    [
        ("heap", Heap, "check_guards", lambda self, recent_only=False: None),
        ("arrays", TensorHandle, "import_buffer", lambda self, buffer: False),
        ("undefined-calls", Region, "buffer", lambda self: self.address),
    ],
)
def test_a_broken_library_is_caught(monkeypatch, promise, owner, method, broken):
    monkeypatch.setattr(owner, method, broken)
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        promises(Options(seed=1))[promise]()


def test_they_are_no_part_of_a_users_run():
    assert "test_library" in handlecheck("test", "--collect-only", "-v").stdout
    mine = handlecheck("test", "--collect-only", "-v", "--impl", "ctypes:sample").stdout
    assert "test_scenario" in mine and "test_library" not in mine
