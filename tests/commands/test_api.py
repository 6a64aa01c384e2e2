"""`handlecheck.check` and `handlecheck.state_machine`."""

import pytest
from hypothesis import settings
from hypothesis.stateful import invariant, run_state_machine_as_test

import handlecheck
from commands.changed_backends import OtherFlags
from handlecheck.driver.builtin.handle import RefOverlay
from handlespec import InputError

FEW = settings(max_examples=10, deadline=None, database=None, derandomize=True)


def test_check_takes_a_targets_text_or_an_adapter_class():
    class Local(RefOverlay):
        pass

    assert handlecheck.check(Local, depth="quick").verdict == "agrees"
    assert handlecheck.check("ctypes:acl-aux", depth="quick")
    result = handlecheck.check(OtherFlags, depth="quick")
    assert (bool(result), result.verdict) == (False, "differs")
    assert [finding.calls[-1] for finding in result.findings] == ["import_flags h0"]
    assert "import_flags returns 3" in str(result)


def test_a_mistake_is_refused_by_name():
    with pytest.raises(InputError, match="did you mean 'quick'"):
        handlecheck.check("ctypes:sample", depth="quik")


@pytest.mark.parametrize("against", [None, "laws"])
def test_a_machine_passes_a_correct_implementation_beside_a_users_own_checks(against):
    seen = []

    class Mine(handlecheck.state_machine("ctypes:ref-overlay", against)):
        @invariant()
        def count(self):
            seen.append(len(self.trace.calls))

    run_state_machine_as_test(Mine, settings=FEW)
    assert max(seen) > 10


def test_a_machine_raises_on_a_difference():
    machine = handlecheck.state_machine("ctypes:ref-legacy", "ref-overlay")
    with pytest.raises(AssertionError, match="but should"):
        run_state_machine_as_test(machine, settings=settings(FEW, report_multiple_bugs=False))
