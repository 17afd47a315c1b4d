"""The table of natives. The native "string.split" is registered by the module stdlib/string.py.

A name is part of stored bytecode: once released, it keeps its parameters and its meaning.
"""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from inspect import iscoroutinefunction

from qoqivm.vm.natives import Native
from qoqivm.vm.values import Value

NATIVES: dict[str, Native] = {}
# Trials run a whole engine, so their natives live above it and register themselves here.
_ELSEWHERE = {"trial": "qoqivm.testing.natives"}


def native[F: Callable[..., Value]](
    name: str, *, takes_machine: bool = False, mutates: bool = False, world: bool = False
) -> Callable[[F], F]:
    """Register a function under `name`. An `async def` is awaited, and takes the World first."""

    def register(function: F) -> F:
        assert name not in NATIVES, f"two natives are named {name}"
        awaited = iscoroutinefunction(function)
        NATIVES[name] = Native(name, function, takes_machine, mutates, awaited, world)
        return function

    return register


def find_native(name: str) -> Native:
    """The native of this name, whose module is imported only now. Raises KeyError."""
    if name not in NATIVES:
        prefix = name.partition(".")[0]
        if prefix in _ELSEWHERE:
            import_module(_ELSEWHERE[prefix])
        elif prefix.isidentifier() and find_spec(f"qoqivm.stdlib.{prefix}"):
            import_module(f"qoqivm.stdlib.{prefix}")
    return NATIVES[name]
