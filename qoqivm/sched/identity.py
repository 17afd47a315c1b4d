"""What an instance draws from its seed: step keys, answer tokens and random bytes.

Each is a keyed hash of a counter, so none gives away the seed or another of them, and none depends
on a place in the code.
"""

from hashlib import blake2b

from qoqivm.vm.limits import NAME_BYTES


def _draw(seed: bytes, purpose: bytes, counter: int, size: int) -> bytes:
    return blake2b(counter.to_bytes(16), key=seed, person=purpose, digest_size=size).digest()


def random_bytes(seed: bytes, draws: int, count: int) -> bytes:
    return _draw(seed, b"random", draws, count) if count else b""


def child_seed(seed: bytes, counter: int, name: str) -> bytes:
    """The same when a turn is computed again, so a crash does not change what a child draws."""
    return blake2b(name.encode(), key=_draw(seed, b"child", counter, 16), digest_size=16).digest()


def step_key(seed: bytes, number: int) -> str:
    """A UUID of version 4."""
    text = _draw(seed, b"key", number, 16).hex()
    variant = "89ab"[int(text[16], 16) & 3]
    return f"{text[:8]}-{text[8:12]}-4{text[13:16]}-{variant}{text[17:20]}-{text[20:]}"


def attempt_token(seed: bytes, instance: int, number: int, attempt: int) -> str:
    """Says which attempt it is for, and proves that its bearer was sent that attempt."""
    return f"{instance}.{number}.{_draw(seed, b'token', number << 32 | attempt, 16).hex()}"


def name_problem(name: object, what: str) -> str | None:
    """Why this cannot be an instance's name or a message's key."""
    if not isinstance(name, str) or not name:
        return f"{what} must be a text that is not empty"
    if not name.isprintable():
        if any(c < " " or "\x7f" <= c <= "\x9f" for c in name):
            return f"{what} cannot hold control characters"
        if any("\ud800" <= c <= "\udfff" for c in name):
            return f"{what} is not Unicode text: it holds half of a surrogate pair"
    if (size := len(name.encode())) > NAME_BYTES:
        return f"{what} is {size:,} bytes long, over the limit of {NAME_BYTES}"
    return None
