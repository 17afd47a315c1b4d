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


async def test_an_engine_slows_it_only_while_it_is_open(tmp_path):
    before = gc.get_threshold()
    gc.set_threshold(700)
    try:
        async with qoqivm.Engine(tmp_path / "flows.db"):
            assert gc.get_threshold()[0] == 50_000
        assert gc.get_threshold()[0] == 700
    finally:
        gc.set_threshold(*before)
