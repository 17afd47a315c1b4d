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
