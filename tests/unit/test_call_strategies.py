"""Calls drawn for the present world of a specification."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from handlespec import built_in
from handlespec.core.context import NO_OBJECT
from handlespec.core.strategies import CallMaker

FEW = settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=HealthCheck)
REF = built_in("ref-24")


def world_after(spec, *texts):
    world = {}
    for text in texts:
        spec.step(world, spec.family.call(text))
    return world


@pytest.mark.parametrize("name", ["ref-24", "acl-23.11", "acl-aux", "workmem-overlay"])
@FEW
@given(data=st.data())
def test_drawn_calls_read_back_and_name_only_live_or_fresh_objects(name, data):
    spec, world = built_in(name), {}
    ops = [op for op in spec.family.ops.values() if op.name != "end"]
    for _ in range(12):
        makers = [CallMaker(op, world, spec.dtypes) for op in ops]
        call = data.draw(st.sampled_from([each for each in makers if each.can_call])).call(
            data.draw
        )
        assert spec.family.call(call.text).args == call.args
        assert not call.needs
        assert all((each in world) != (each == call.made) for each in call.names)
        assert spec.step(world, call).rows != (NO_OBJECT,)


@FEW
@given(data=st.data())
def test_bytes_fill_the_tensor_and_stay_in_the_buffer(data):
    made = "new h0 dtype=int16 shape=3x5 kind=managed"
    world = world_after(REF, "buffer u0 size=9", "buffer u1 size=9", "drop u0", made)
    copy, poke = (
        CallMaker(REF.family.ops[op], world, REF.dtypes).call(data.draw)
        for op in ("copy_in", "poke")
    )
    assert len(copy.args["data"]) == 30
    assert poke.address.base == "u1"
    assert poke.address.offset + len(poke.args["data"]) <= 9


def test_there_is_no_call_without_an_object_or_for_what_is_not_accepted():
    ops = REF.family.ops
    assert not CallMaker(ops["map"], {}, REF.dtypes).can_call
    assert not CallMaker(ops["fail"], {}, REF.dtypes).can_call
    assert CallMaker(ops["fail"], {}, REF.dtypes, accepts={"failures"}).can_call
