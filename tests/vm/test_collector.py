"""The host's cycle collector is left as it was found."""

import gc

import pytest

import qoqivm


@pytest.mark.parametrize("running", [True, False])
def test_compiling_and_reading_json_leave_it_alone(running):
    try:
        (gc.enable if running else gc.disable)()
        program = qoqivm.compile("fn f(text: String) -> Bool { return json.parse(text).isOk(); }")
        assert (program.call("f", "[1]"), program.call("f", "[")) == (True, False)
        with pytest.raises(qoqivm.CompileError):
            qoqivm.compile("fn f(")
        assert gc.isenabled() == running
    finally:
        gc.enable()


def test_a_long_computation_still_has_its_cycles_freed():
    program = qoqivm.compile("""
        struct Ring { next: Ring? = null; }
        fn f() { for _ in 0..100_000 { let ring = Ring {}; ring.next = ring; } }""")
    thresholds, freed = gc.get_threshold(), gc.get_stats()[0]["collected"]
    program.call("f")
    assert gc.get_stats()[0]["collected"] - freed > 100_000
    assert gc.get_threshold() == thresholds
