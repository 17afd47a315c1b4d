"""Programs put together by hand: the codec reads their types and variables, never their code."""

from qoqivm.vm.program import Function, Program, Variable
from qoqivm.vm.types import Type

INT = Type("Int")


def function(index, slots, scopes):
    """`scopes` are (slot, start, end)."""
    return Function(
        index=index,
        name=f"f{index}",
        file="main.qi",
        line=1,
        parameters=(),
        result=INT,
        slots=slots,
        code=[(0,)] * 20,
        places=[(1, 1)] * 20,
        variables=[Variable(f"v{slot}", slot, start, end, INT) for slot, start, end in scopes],
        handlers=[],
    )


def program(types=None, functions=()):
    return Program(
        entry="main.qi",
        sources={},
        functions=list(functions),
        constants=[],
        types=types or {},
        methods={},
        exports={},
        steps={},
        flows={},
    )
