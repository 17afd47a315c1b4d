"""Random values, all drawn from the host, so that an instance's generator is in its snapshot."""

from hashlib import shake_256
from random import Random
from uuid import UUID

from qoqivm.stdlib.checks import excerpt, require_at_least
from qoqivm.stdlib.registry import native
from qoqivm.vm.failure import Failure
from qoqivm.vm.machine import Machine
from qoqivm.vm.runtime import require_room
from qoqivm.vm.values import Value

# 32 characters, without those that are misread, so each byte picks one without bias.
_TOKEN_CHARACTERS = b"0123456789abcdefghjkmnpqrstvwxyz" * 8


@native("random.below", takes_machine=True)
def below(machine: Machine, limit: int) -> int:
    require_at_least(1, limit, "the limit")
    # With 128 bits more than any limit has, the remainder's bias can never be observed.
    return int.from_bytes(machine.host.random_bytes(24)) % limit


@native("random.between", takes_machine=True)
def between(machine: Machine, low: int, high: int) -> int:
    require_at_least(low, high, "the high end")
    return low + below(machine, high - low + 1)


@native("random.float", takes_machine=True)
def fraction(machine: Machine) -> float:
    return below(machine, 2**53) / 2**53


@native("random.chance", takes_machine=True)
def chance(machine: Machine, probability: float) -> bool:
    if not 0 <= probability <= 1:
        raise Failure("argument", f"a probability is from 0 to 1, not {excerpt(probability)}")
    return fraction(machine) < probability


@native("random.shuffle", takes_machine=True)
def shuffle(machine: Machine, items: list[Value]) -> list[Value]:
    shuffled = items.copy()
    Random(machine.host.random_bytes(32)).shuffle(shuffled)
    return shuffled


@native("random.uuid", takes_machine=True)
def uuid(machine: Machine) -> str:
    return str(UUID(bytes=machine.host.random_bytes(16), version=4))


@native("random.token", takes_machine=True)
def token(machine: Machine, length: int) -> str:
    require_at_least(1, length, "the length")
    require_room(machine, length)
    drawn = shake_256(machine.host.random_bytes(32)).digest(length)
    return drawn.translate(_TOKEN_CHARACTERS).decode()
