"""A mistake in a table is refused in words that name it."""

import pytest

from handlespec import ALIVE, DESTROYED, UNBORN, UNDEFINED, InputError, Row, Table, built_in, guard
from handlespec.families.handle.parts import Handle

REF = built_in("ref-legacy")
NEW = "new h0 dtype=float32 shape=2 kind=managed"


@guard
def locked(ctx):
    return True


@guard
def heavy(ctx):
    return False


MAKE = Row("make", "make", UNBORN, then="shut")
OPEN = Row("open", "open", ALIVE, then="ajar")


def door(*rows):
    return Table("door", "d", Handle(), ("shut", "ajar"), (MAKE, *rows))


def refusal(function, *args, **keywords):
    with pytest.raises(InputError) as caught:
        function(*args, **keywords)
    return str(caught.value)


def last_step(row, *calls):
    spec, world = REF.derive("mine", REF["handle"].derive(row)), {}
    return [spec.step(world, spec.family.call(call)) for call in calls][-1], world


def test_overlapping_guards_are_refused_with_both_rows_and_the_case():
    rows = OPEN.but(when=~locked), Row("stuck", "open", ALIVE, locked)
    message = refusal(door, *rows, Row("shove", "open", "shut", heavy))
    assert message == (
        "table door: rows stuck and shove overlap for open in state shut when locked and heavy"
    )


def test_a_missing_answer_of_a_guard_is_refused():
    message = refusal(door, OPEN.but(when=~locked))
    assert message == "table door: no row for open in state shut when locked"


def test_a_missing_combination_of_guards_is_refused():
    message = refusal(door, OPEN.but(when=(~locked, ~heavy)), Row("stuck", "open", ALIVE, locked))
    assert message.endswith("no row for open in state shut when not locked and heavy")


def test_a_missing_state_is_refused():
    assert refusal(door, OPEN.but(states="shut")) == "table door: no row for open in state ajar"


def test_a_state_that_nothing_leads_to_needs_no_row():
    table = door(Row("knock", "knock", "shut"))
    assert {source for _, source, _ in table.edges} == {UNBORN, "shut"}


@pytest.mark.parametrize(
    "typo", [{"states": "ajer"}, {"then": "ajer"}, {"states": {"shut": "ajer"}}]
)
def test_an_unknown_state_is_refused_with_the_nearest(typo):
    message = refusal(door, OPEN.but(**typo))
    assert message.startswith("table door: row open: no state 'ajer'; did you mean 'ajar'?")


def test_namesakes_are_refused():
    assert refusal(door, OPEN, OPEN.but(op="push")) == "table door: two rows are named open"


def test_namesakes_are_refused_in_a_derived_table():
    assert "two rows are named open" in refusal(door(OPEN).derive, OPEN, OPEN.but(op="push"))


@pytest.mark.parametrize("when", [lambda ctx: True, (locked, lambda ctx: True)])
def test_a_plain_function_as_a_guard_is_refused(when):
    message = refusal(door, OPEN.but(when=when))
    assert message == "table door: row open: a condition lacks the @guard decorator"


def test_dropping_an_unknown_row_is_refused_with_the_nearest():
    assert "no door row 'opne'; did you mean 'open'?" in refusal(
        door(OPEN).derive, without=["opne"]
    )


def test_a_derived_table_is_checked_and_leaves_its_parent_alone():
    parent = door(OPEN)
    assert "no row for open" in refusal(parent.derive, OPEN.but(when=locked))
    child = parent.derive(OPEN.but(then=DESTROYED))
    assert (parent["open"].then, child["open"].then) == ("ajar", DESTROYED)


def test_an_effect_that_raises_is_blamed_by_row_and_call():
    row = Row("unmap", "unmap", ALIVE, does=lambda ctx: 1 / 0)
    message = refusal(last_step, row, NEW, "unmap h0")
    assert message.startswith("mine: row handle.unmap failed on 'unmap h0': ZeroDivisionError")


def test_an_effect_that_raises_after_calling_another_row_takes_the_blame_itself():
    row = Row("unmap", "unmap", ALIVE, does=lambda ctx: ctx.send("manager", "acquire") + 1)
    assert "row handle.unmap failed" in refusal(last_step, row, NEW, "unmap h0")


def test_a_guard_that_raises_is_blamed_by_name():
    @guard
    def badly_written(ctx):
        return ctx["no such argument"]

    unmap = REF["handle"]["unmap"]
    rows = unmap.but(when=badly_written), unmap.but(name="other", when=~badly_written)
    spec, world = REF.derive("mine", REF["handle"].derive(*rows)), {}
    spec.step(world, spec.family.call(NEW))
    message = refusal(spec.step, world, spec.family.call("unmap h0"))
    assert message.startswith("mine: guard badly_written failed on 'unmap h0': KeyError")


def test_a_row_that_gives_no_outcome_is_refused():
    row = Row("unmap", "unmap", ALIVE, gives=lambda ctx: 7)
    assert "row handle.unmap gives 7, no outcome" in refusal(last_step, row, NEW, "unmap h0")


def test_an_undefined_call_leaves_the_world_as_it_was():
    def change_then_stray(ctx):
        ctx.update(flags=9)
        ctx.send("h7", "map")

    row = Row("unmap", "unmap", ALIVE, does=change_then_stray)
    step, world = last_step(row, NEW, "unmap h0")
    assert (step.status, world["h0"].flags) == (UNDEFINED, 0)


def test_copying_out_of_an_empty_view_gives_no_bytes():
    spec, world = built_in("ref-23.08"), {}
    made = "new h0 dtype=uint8 shape=1 kind=managed", "decorate h1 of=h0 dtype=uint8 shape=0"
    steps = [spec.step(world, spec.family.call(text)) for text in (*made, "copy_out h1")]
    assert steps[-1].outcome == "ok"
