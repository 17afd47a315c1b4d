"""How large things may grow. An operator can raise each, and resume what it had stopped."""

from msgspec import Struct

MIB = 1024 * 1024
JSON_DEPTH = 200
NAME_BYTES = 255


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    value_bytes: int = 8 * MIB  # fields, a message, a step's arguments or its result
    snapshot_bytes: int = 64 * MIB
    text_length: int = 64 * MIB
    array_items: int = 16_000_000
    tasks: int = 100_000
    names: int = 100_000  # in one select or join
    call_depth: int = 10_000
    turn_ms: int = 60_000  # processor time
    retries: int = 100  # attempts of one step that end in flow.retry
    unanswered: int = 20  # attempts of one step that end with no answer
    history_entries: int = 1_000
    held_bytes: int = 512 * MIB  # of all the snapshots in one engine's memory; others then wait
