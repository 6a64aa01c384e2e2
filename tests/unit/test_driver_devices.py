import ctypes
import mmap
import os
import re

import pytest

from handlecheck.driver import ErrorStatus, HandleAdapter, drive, load
from handlecheck.driver.builtin.handle import RefOverlay

NEW = "new h0 dtype=uint8 shape=2 kind=importable"
IMPORTED = ["trace", "buffer u0 size=64 space=dmabuf", NEW, "import h0 u0+0 dmabuf"]


class Device(HandleAdapter):
    def new(self, dtype, shape, kind):
        if dtype != "uint8":
            raise ErrorStatus
        return {}

    def import_(self, handle, address, source):
        handle["descriptor"] = ctypes.c_int.from_address(address).value
        handle["memory"] = mmap.mmap(handle["descriptor"], 2)
        return True

    def device_write(self, handle, data):
        handle["memory"][:] = data

    def device_read(self, handle):
        return handle["memory"][:]

    def destroy(self, handle):
        handle["memory"].close()


def test_the_device_and_the_caller_share_a_dmabuf():
    calls = ["poke u0+0 0102", "device_read h0", "device_write h0 0304", "peek u0+1 size=1"]
    before = os.listdir("/proc/self/fd")  # noqa: PTH208
    replies = drive(Device()).answer([*IMPORTED, *calls, "drop u0", "peek u0+0 size=1", "end"])
    assert replies[3:] == ["true", "ok", "0102", "ok", "04", "ok", "skipped", "clean"]
    assert os.listdir("/proc/self/fd") == before  # noqa: PTH208


@pytest.mark.parametrize("call", ["destroy h0", "end"])
def test_closing_the_callers_descriptor_is_a_fault(call):
    class Closes(Device):
        def destroy(self, handle):
            os.close(handle["descriptor"])

    assert drive(Closes()).answer([*IMPORTED, call])[-1] == "fault foreign-free"


def test_an_adapter_may_make_the_descriptors(tmp_path):
    class FromFiles(Device):
        def make_dmabuf(self, size):
            (tmp_path / "buffer").write_bytes(bytes(size))
            return os.open(tmp_path / "buffer", os.O_RDWR)

    drive(FromFiles()).answer([*IMPORTED, "device_write h0 0304", "end"])
    assert (tmp_path / "buffer").read_bytes()[:3] == b"\3\4\0"


def test_a_refusal_by_status_is_an_error():
    assert drive(Device()).answer(["trace", NEW.replace("uint8", "int32")])[-1] == "error"


def test_each_manager_has_its_own_pools():
    pooled = ["new h0 dtype=int8 shape=2 kind=managed manager=1", "manage h0", "allocate h0"]
    calls = ["trace", *pooled, "acquire manager=1", "map h0", "release", "map h0", "end"]
    *_, first, _, second, end = load("ctypes:ref-overlay").answer(calls)
    assert first == second and first.endswith("+0/2") and end == "clean"


def test_an_adapter_that_predates_the_additions_is_not_offered_them():
    class Earlier(RefOverlay):
        def new(self, dtype, shape, kind):
            return super().new(dtype, shape, kind)

    driver = drive(Earlier())
    assert not re.search("managers|scalars|dmabuf|bfloat16", driver.greeting)
    calls = ["trace", f"{NEW} manager=1", IMPORTED[1]]
    assert driver.answer(calls)[1:] == ["unsupported", "unsupported"]
