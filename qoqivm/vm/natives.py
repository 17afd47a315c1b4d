"""What a native function is, and what it may ask of whoever runs the program."""

from collections.abc import Callable
from typing import Protocol

from msgspec import Struct

from qoqivm.vm.values import Value


class Host(Protocol):
    """The three things that a flow may use outside a step."""

    def now_ms(self) -> int: ...

    def random_bytes(self, count: int) -> bytes:
        """Unguessable bytes, at most 64."""

    def write(self, text: str) -> None: ...

    def log(self, level: str, message: str, fields: dict[str, Value]) -> None: ...


class Native(Struct, frozen=True):
    """A library function written in Python. Stored bytecode knows it by `name`."""

    name: str
    function: Callable[..., Value]
    takes_machine: bool = False  # before its arguments
    mutates: bool = False  # its first argument, which the next write must then look at
    awaited: bool = False  # a coroutine function, which takes the engine's World first
    world: bool = False  # refused outside steps and `main`


# Finds a native by its name, importing its module only then. Raises KeyError.
Natives = Callable[[str], Native]
