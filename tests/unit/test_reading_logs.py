"""From the recorder's logs to traces, for what is hard to make a real program do."""

from handlecheck.record.recording import Recording
from handlespec.core import limits

OPENING = ["program app", "manager 1 100:1:0:8:0", "factory 1 200 Own"]
NEW = ["call 1 new 200 Float32 2 managed", "return 1 300:2:0:64:1"]


def read(folder, events, name="log", status=0):
    (folder / name).write_text("\n".join([*events, ""]))
    return Recording(folder, status)


def lines_of(recording):
    ((_, transcript),) = recording.traces
    return transcript.lines


def mapped(address):
    return ["call 1 map 300", f"return 1 {address}"]


def test_a_reused_address_is_new_storage_only_if_a_call_took_it(tmp_path):
    events = [*OPENING, *NEW, *mapped("1024:3:0:8:1"), "free 3", *mapped("1024:4:0:8:1")]
    events += ["free 4", *mapped("1024:5:0:64:0")]
    outcomes = [line.partition(" -> ")[2] for line in lines_of(read(tmp_path, events))[1:]]
    assert outcomes == ["m0+0", "m1+0", "m1+0 freed"]


def test_distances_outside_the_heap_are_kept(tmp_path):
    lines = lines_of(read(tmp_path, [*OPENING, *NEW, *mapped(4096), *mapped(4094)]))
    assert lines[1:] == ["map h0 -> m0+0", "map h0 -> m0-2 misaligned"]


def test_a_handle_that_is_freed_with_no_virtual_call_is_destroyed(tmp_path):
    assert lines_of(read(tmp_path, [*OPENING, *NEW, "free 2"]))[-1] == "destroy h0 -> ok"


def test_a_call_takes_its_place_when_it_returns(tmp_path):
    events = [
        *OPENING,
        *NEW,
        "call 1 allocate 300",
        "call 2 acquire 100",
        "return 2 ok",
        "return 1 ok",
    ]
    assert lines_of(read(tmp_path, events))[1:] == ["acquire -> ok", "allocate h0 -> ok"]


def test_a_kill_is_not_blamed_on_the_call_under_way(tmp_path):
    events = [*OPENING, *NEW, "call 1 allocate 300"]
    assert lines_of(read(tmp_path, events, status=-11))[-1] == "allocate h0 -> crash segv"
    assert len(lines_of(read(tmp_path, events, status=-9))) == 1


def test_manage_is_left_out_where_no_manager_could_follow_it(tmp_path):
    recording = read(tmp_path, ["factory 1 200 Own", *NEW, "call 1 manage 300", "return 1 ok"])
    assert len(lines_of(recording)) == 1
    assert "registered no memory manager (1)" in recording.text()


def test_a_trace_stops_at_the_limit_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "OBJECTS_IN_TRACE", 2)
    recording = read(tmp_path, OPENING + NEW * 3 + mapped(0))
    assert len(lines_of(recording)) == recording.calls == 2
    assert "reached a limit" in recording.text()


def test_a_log_that_was_cut_off_is_read_to_its_last_whole_line(tmp_path):
    (tmp_path / "log.cut").write_text("\n".join([*OPENING, *NEW, "call 1 map 300", "return 1 10"]))
    recording = Recording(tmp_path, 0)
    assert len(lines_of(recording)) == 1
    assert "could not be written" in recording.text()
