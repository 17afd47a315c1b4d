"""What natives have in common: the checks of 64 bits, limits and arguments, and their errors."""

from collections.abc import Iterable, Iterator
from time import perf_counter

from qoqivm.vm.compare import freeze
from qoqivm.vm.failure import Failure
from qoqivm.vm.machine import Machine
from qoqivm.vm.runtime import require_room
from qoqivm.vm.show import show
from qoqivm.vm.values import INT_MAX, INT_MIN, Struct, Value, Variant, err, shape


def fit_int(number: int, what: str) -> int:
    if not INT_MIN <= number <= INT_MAX:
        raise Failure("arithmetic", f"{what} does not fit in an Int")
    return number


def require_array_room(machine: Machine, items: int) -> None:
    limit = machine.limits.array_items
    if items > limit:
        raise Failure("size", f"an array of {items:,} items is over the limit of {limit:,}")


def fit_text(machine: Machine, text: str) -> str:
    """For a text that is at most a few times as long as the one that it was made from."""
    require_room(machine, len(text))
    return text


def require_at_least(least: int, number: int, what: str) -> None:
    if number < least:
        raise Failure("argument", f"{what} must be at least {least}, and is {number}")


def touch(machine: Machine, holder: Value, key: object) -> None:
    """Tell the next write that one item changed, so that it need not look at the others."""
    if machine.touched is not None:
        machine.touched[id(holder), key] = holder


def require_time(machine: Machine) -> None:
    """For a slow loop in Python: it cannot be paused, so it must end with the turn's budget."""
    if perf_counter() > machine.give_up_s:
        raise Failure("budget", "a call to the library ran past the time budget of a turn")


def paced[T](machine: Machine, items: Iterable[T]) -> Iterator[T]:
    for item in items:
        require_time(machine)
        yield item


def frozen_forms(machine: Machine, keys: list[Value]) -> Iterable[object]:
    """What `freeze` makes of each key. Paced, since every key may be the same vast value."""
    return keys if set(map(type, keys)) <= {int, str} else map(freeze, paced(machine, keys))


def excerpt(value: Value) -> str:
    """A value as a message shows it: cut short, and quoted if it is a text."""
    return repr(value[:60]) if type(value) is str else show(value, None, 60)


def valid_text(outside: str) -> str:
    """Text from the system, without the lone surrogates that stand for undecodable bytes."""
    return outside if outside.isascii() else outside.encode(errors="replace").decode()


def library_error(module: str, kind: str, message: str) -> Variant:
    """An `Err` that holds the `Error` struct of this module."""
    layout = shape(f"std.{module}.Error", None, ("kind", "message"))
    return err(Struct(layout, [kind, valid_text(message)]))
