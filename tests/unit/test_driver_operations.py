"""An operation of one's own needs only its declaration and the adapter's method."""

import re
import sys

import pytest

from handlecheck.driver import Adapter, LoadError, drive, load
from handlespec import (
    ADDRESS,
    FLAG,
    NUMBER,
    QUERY,
    SHAPE,
    Family,
    Op,
    Param,
    key,
    name,
)
from handlespec.core.values import DTYPE, list_of, one_of

ROPE = Param("rope", name("r"))
ROPES = Family(
    "ropes",
    [
        Op("new", [Param("rope", name("r"), makes=True), key("dtype", DTYPE), key("shape", SHAPE)]),
        Op("resize", [ROPE, key("shape", SHAPE)]),
        Op("start", [ROPE], gives=ADDRESS, effect=QUERY),
        Op(
            "total", [key("of", list_of(name("r"))), key("plus", NUMBER, 0)], gives=NUMBER, on="all"
        ),
        Op("is", [ROPE, Param("other", name("r"))], gives=FLAG),
        Op("colour", [ROPE], gives=one_of("colour", "red", "green")),
        Op("destroy", [ROPE]),
    ],
)


class Ropes(Adapter):
    family, colours = ROPES, ("green", "blue")

    def new(self, dtype, shape):
        return bytearray(shape[0])

    def resize(self, rope, shape):
        pass

    def start(self, rope):
        return rope

    def total(self, ropes, plus):
        return sum(map(len, ropes)) + plus

    def is_(self, rope, other):
        return rope is other

    def colour(self, rope):
        return self.colours[len(rope) % 2]

    def destroy(self, rope):
        pass


def answers(*calls):
    made = ["trace", "new r0 dtype=uint8 shape=2", "new r1 dtype=uint8 shape=3"]
    return [re.sub("@[0-9a-f]+", "@", each) for each in drive(Ropes()).answer([*made, *calls])[3:]]


def test_the_offer_follows_from_the_family():
    assert "family=ropes ops=new,resize,start,total,is,colour,destroy " in drive(Ropes()).greeting


def test_arguments_and_results_follow_from_their_types():
    calls = "total of=r0,r1", "total of=r1 plus=4", "is r0 r1", "colour r0", "total of=r0,r2"
    assert answers(*calls) == ["5", "7", "false", "green", "skipped"]


def test_a_result_outside_its_type_is_no_outcome():
    assert answers("colour r1")[0].startswith("invalid: a method of Ropes returned str")


def test_a_new_shape_changes_what_an_address_must_cover():
    assert answers("start r0", "resize r0 shape=3", "start r0") == ["@", "ok", "@ short"]


def test_a_line_of_test_vectors_is_a_request():
    assert answers("is r0 r0 -> false", "end -> leak", "trace next") == ["true", "clean", "ok"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("class Mine(Ropes):\n def resize(self, rope): pass", r"resize\(self, rope, shape\)"),
        ("class Mine(Adapter):\n family = ROPES", "Mine lacks (new|destroy)"),
        ("class Mine(Adapter): pass", "with spec or family set"),
        ("class Mine(Ropes, HandleAdapter): pass", "is of the ropes family"),
    ],
)
def test_an_adapter_is_checked_against_the_declarations(tmp_path, monkeypatch, source, message):
    monkeypatch.setattr(sys, "path", list(sys.path))
    imports = f"from {__name__} import ROPES, Ropes\nfrom handlecheck.driver import *\n"
    (tmp_path / "mine.py").write_text(imports + source)
    with pytest.raises(LoadError, match=message):
        load(f"python:{tmp_path / 'mine.py'}:Mine")
