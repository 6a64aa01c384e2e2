"""The ready adapters reach real code."""

import re
import shlex

from handlecheck.cpp import armnn_command
from packages import acl_target, compile_driver, cpuref_target, neon_target
from system.wire import HERE, run


def test_debians_cpuref_offers_only_what_its_version_has():
    driver = shlex.join(armnn_command(cpuref_target().removeprefix("armnn:")))
    done = run(driver, "new h0 dtype=int32 shape=2x3 kind=managed; strides h0; map h0; end")
    assert done.replies == ["ok", "12,4", "throws NullPointerException", "clean"]
    assert not {"can_import", "unimport", "decorate"} & set(done.greeting["ops"].split(","))
    assert "int64" not in done.greeting["dtypes"]
    assert "spec" not in done.greeting


def test_calls_that_later_versions_added_are_offered_where_they_exist():
    cpuref_target()
    done = run(
        compile_driver(HERE / "armnn_versions.cpp", "-larmnn"),
        """buffer u0 size=8; new h0 dtype=uint8 shape=8 kind=importable; can_import h0 u0+0 dmabuf;
        import h0 u0+0 malloc; unimport h0; map h0; decorate h1 of=h0 dtype=uint8 shape=2x4;
        shape h1; subtensor h2 of=h0 shape=1 origin=0""",
    )
    assert done.replies[2:] == ["true", "true", "ok", "null", "ok", "2x4", "unsupported"]


def test_neon_runs_under_qemu_and_makes_views():
    done = run(
        neon_target(),
        """new h0 dtype=float32 shape=4x4 kind=managed; allocate h0; map h0;
        subtensor h1 of=h0 shape=2x4 origin=1,0; map h1; parent h1; end""",
    )
    whole, view = (int(re.search(r"\+(\d+)/", done.replies[i])[1]) for i in (2, 4))
    assert view - whole == 16
    assert done.replies[5:] == ["h0", "clean"]


def test_compute_library_runs_under_qemu_and_pools():
    done = run(
        acl_target(),
        """new t0 dtype=float32 shape=4; manage t0; allocate t0; populate; map t0; acquire;
        write t0 0a0b at=1; read t0 size=6; release; map t0; end""",
    )
    assert done.replies[4:] == ["null", "ok", "ok", "000000000a0b", "ok", "null", "clean"]
