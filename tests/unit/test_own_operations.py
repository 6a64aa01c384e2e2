"""Operations and families that a user declares."""

from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pytest

from handlecheck.specs import common_family, load_spec
from handlecheck.targets.greeting import read_greeting
from handlespec import (
    ALIVE,
    NUMBER,
    QUERY,
    SHAPE,
    UNBORN,
    Family,
    InputError,
    Op,
    Param,
    Row,
    Spec,
    Table,
    Type,
    built_in,
    key,
    name,
    one_of,
)  # fmt: skip
from handlespec.catalog import locate, specs_for
from handlespec.core.caller import END

EXAMPLES = Path(__file__).parents[2] / "examples" / "specs"
DLPACK = load_spec(f"{EXAMPLES}/dlpack.py:DLPACK")
OVERLAY = built_in("ref-overlay")
HANDLE = Param("handle", name("h"))
RESIZE = Op("resize", [HANDLE, key("shape", SHAPE)])


class Record(NamedTuple):
    state: str = UNBORN


def with_rows(*rows, ops=(), **more):
    return OVERLAY.derive("mine", OVERLAY["handle"].derive(*rows, **more), ops=ops)


RESIZABLE = with_rows(Row("resize", "resize", ALIVE), ops=[RESIZE])


def outcomes(spec, *texts):
    world = {}
    return [str(spec.step(world, spec.family.call(text)).outcome) for text in texts]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (
            lambda: with_rows(Row("r", "resize", ALIVE)),
            "row handle.r: no handle operation 'resize'",
        ),
        (lambda: with_rows(Row("r", "rezise", ALIVE), ops=[RESIZE]), "did you mean 'resize'"),
        (lambda: with_rows(ops=[RESIZE]), "no table has a row for 'resize'"),
        (lambda: with_rows(ops=[Op("map", [HANDLE])]), "an operation 'map' already"),
        (lambda: with_rows(ops=[Op("peek", [HANDLE])]), "an operation 'peek' already"),
        (lambda: with_rows(ops=["resize"]), "'resize' is not an Op"),
        (lambda: with_rows(ops=RESIZE), "ops= takes a list"),
        (
            lambda: with_rows(ops=[Op("pin", [Param("x", name("x"))])]),
            "x0, which no operation makes",
        ),
        (lambda: Op("Resize", [HANDLE]), "operation Resize: its name must be a word in lower case"),
        (lambda: Op("resize", HANDLE), "give its parameters as a list"),
        (lambda: Op("resize", [HANDLE, HANDLE]), "two parameters are named handle"),
        (lambda: Op("resize", [SHAPE]), "parameter 1 is not a Param"),
        (lambda: Op("flush"), "operation flush: it names no object"),
        (lambda: Op("count", [HANDLE], gives=int), "gives= takes a type"),
        (lambda: Op("count", [HANDLE], effect="query"), "effect= is QUERY"),
        (lambda: Param("size", int), "parameter size: it needs a type"),
        (lambda: Param("size", NUMBER, makes=True), "only an object can be made"),
        (lambda: Param("scale", Type(float)), "no boundaries="),
        (lambda: name("m"), "m is for addresses"),
        (lambda: name("h0"), "takes letters in lower case"),
        (lambda: one_of("mode", "Read"), "each a word in lower case"),
        (lambda: Family("mine", [Op("new", [Param("it", name("u"), makes=True)])]), "u is for"),
        (lambda: Table("t", "t", (), ("a",), []), "named tuple with a field 'state'"),
        (lambda: Table("t", "t", Record(), "a", []), "its states and its rows as lists"),
        (lambda: Spec("s", "handle", []), "'handle' is not a Family"),
        (
            lambda: Spec("s", OVERLAY.family, [Table("t", "x", Record(), ("a",), [])]),
            "no table has",
        ),
        (lambda: OVERLAY.derive("s", Table("t", "h", Record(), ("a",), [])), "the same prefix"),
        (lambda: OVERLAY.derive("s", dtypes=("float",)), "no data type 'float'"),
    ],
)
def test_a_mistake_is_refused_at_once_and_by_name(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()


def test_a_row_that_only_other_rows_send_is_declared_as_internal():
    pinning = Row("unmap", "unmap", ALIVE, gives=lambda ctx: ctx.send(ctx.key, "pin"))
    spec = with_rows(pinning, Row("pin", "pin", ALIVE, gives="true"), internal=("pin",))
    assert outcomes(spec, "new h0 dtype=uint8 shape=1 kind=managed", "unmap h0") == ["ok", "true"]


def test_an_extended_family_includes_its_base_and_searches_the_new_operation():
    family = RESIZABLE.family
    assert family.includes(OVERLAY.family)
    assert not OVERLAY.family.includes(family)
    assert common_family(OVERLAY.family, family) is family
    assert OVERLAY in specs_for(family)
    assert "resize h0 shape=4" in family.scopes(2)[0].calls
    assert any("resize h0 shape=4097" in trace for trace in family.boundaries())


def test_families_with_different_new_operations_have_none_in_common():
    other = with_rows(Row("pin", "pin", ALIVE), ops=[Op("pin", [HANDLE])])
    with pytest.raises(InputError, match=r"pin HANDLE; resize HANDLE shape="):
        common_family(RESIZABLE.family, other.family)


def test_a_query_is_a_probe_unless_its_rows_change_something():
    count = Op("count", [HANDLE], gives=NUMBER, effect=QUERY)
    looking = with_rows(Row("count", "count", ALIVE, gives="1"), ops=[count])
    marking = with_rows(
        Row("count", "count", ALIVE, does=lambda ctx: ctx.update(marked=True), gives="1"),
        ops=[count],
    )
    assert [call.text for call in looking.probes_of("h3")] == ["map h3", "count h3"]
    assert [call.text for call in marking.probes_of("h3")] == ["map h3"]


def test_shared_storage_lives_until_its_last_holder_goes():
    calls = ["new t0 dtype=uint8 shape=2", "export e0 of=t0", "destroy t0", "undeleted"]
    calls += ["consume t1 of=e0", "undeleted", "destroy t1", "undeleted", END.text]
    assert outcomes(DLPACK, *calls) == ["ok", "ok", "ok", "1", "ok", "1", "ok", "0", "clean"]


def test_the_default_boundary_cases_of_a_new_family_are_well_formed():
    traces = list(DLPACK.family.boundaries())
    assert {DLPACK.family.call(text).op.name for trace in traces for text in trace} >= {
        "new", "export", "consume", "map", "destroy"
    }  # fmt: skip
    for trace in traces:
        made = [DLPACK.family.call(text).made for text in trace]
        assert len(set(filter(None, made))) == len(list(filter(None, made)))


def greeting(family, ops, more=""):
    return f"handlecheck 1 family={family} ops={ops} dtypes=uint8 {more}"


def test_a_targets_family_is_that_of_the_named_or_the_declared_specification():
    assert read_greeting(greeting("handle", "resize"), RESIZABLE.family).family is RESIZABLE.family
    declared = greeting("dlpack", "export", f"spec={EXAMPLES}/dlpack.py:DLPACK")
    assert read_greeting(declared).family is DLPACK.family
    for unknown in (greeting("handle", "resize"), greeting("dlpack", "new")):
        with pytest.raises(InputError, match=r"--against FILE\.py:NAME"):
            read_greeting(unknown)


def test_a_specification_is_located_in_the_file_that_defines_it(tmp_path, monkeypatch):
    folder = tmp_path / "a folder"
    folder.mkdir()
    source = "from handlespec import built_in\nMINE = built_in('sample').derive('mine')\n"
    (folder / "located_spec.py").write_text(source)
    monkeypatch.syspath_prepend(folder)
    word = locate(import_module("located_spec").MINE)
    declared = read_greeting(greeting("handle", "new", f"spec={word}")).spec
    assert declared == f"{folder}/located_spec.py:MINE"
    assert locate(OVERLAY) == "ref-overlay"


def test_a_family_may_not_take_a_built_in_name(tmp_path):
    source = (EXAMPLES / "dlpack.py").read_text().replace('Family("dlpack"', 'Family("handle"')
    (tmp_path / "impostor.py").write_text(source)
    with pytest.raises(InputError, match="the family handle is built in"):
        load_spec(f"{tmp_path}/impostor.py:DLPACK")


def test_the_default_boundary_cases_look_after_each_of_many_repeats():
    longest = max(RESIZABLE.family.boundaries(), key=lambda trace: trace.count("resize h0 shape=1"))
    after = [second for first, second in pairwise(longest) if first == "resize h0 shape=1"]
    assert len(after) > 256
    assert set(after) == {"map h0"}
