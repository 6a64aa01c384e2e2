from handlecheck.driver import load

NEW = "new h0 dtype=uint8 shape=4 kind=managed"


def test_a_reference_is_the_last_own_address_shown_in_this_trace():
    driver = load("ctypes:ref-overlay")
    assert "references" in driver.greeting
    first = driver.answer(["trace", NEW, "allocate h0", "poke h0+0 01", "map h0", "poke h0+1 0708"])
    assert first[3::2] == ["skipped", "ok"]
    imported = ["buffer u0 size=8", "import h0 u0+0 malloc", "map h0", "peek h0+0 size=4"]
    assert driver.answer(imported)[2:] == ["u0+0", "a50708a5"]
    assert driver.answer(["end", "trace", NEW, "peek h0+0 size=1"])[-1] == "skipped"


def test_the_caller_touches_nothing_that_is_freed_or_outside_a_block():
    calls = ["poke h0+3 0102", "peek h0+9 size=1", "destroy h0", "peek h0+0 size=1", "end"]
    replies = load("ctypes:ref-overlay").answer(["trace", NEW, "allocate h0", "map h0", *calls])
    assert replies[4:] == ["skipped", "skipped", "ok", "skipped", "clean"]
