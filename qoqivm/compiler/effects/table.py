"""The effects that the rules speak of, and which natives have them."""

from enum import IntFlag, auto

from qoqivm.compiler.typed import Function


class Effect(IntFlag):
    NONE = 0
    WORLD = auto()  # other than through an open connection
    SQL = auto()  # through an open connection, which may be the store's
    CONNECT = auto()
    WAIT = auto()
    STEP = auto()
    STEP_ONLY = auto()
    FLOW_ONLY = auto()
    ATTEMPT = auto()
    RETRY = auto()
    STORE = auto()
    UNDO = auto()
    LISTEN = auto()


OUTSIDE = Effect.WORLD | Effect.SQL

_NATIVES = {
    "flow.key": Effect.STEP_ONLY,
    "flow.attempt": Effect.STEP_ONLY | Effect.ATTEMPT,
    "flow.retry": Effect.STEP_ONLY | Effect.RETRY,
    "flow.store": Effect.STEP_ONLY | Effect.STORE,
    "flow.undo": Effect.UNDO,
    "flow.cancelled": Effect.FLOW_ONLY | Effect.LISTEN,
    "sql.open": Effect.WORLD | Effect.CONNECT,
} | dict.fromkeys(
    (
        "flow.start",
        "flow.detach",
        "flow.send",
        "flow.select",
        "flow.join",
        "flow.receive",
        "flow.poll",
        "flow.reply",
        "flow.forgetUndos",
    ),
    Effect.FLOW_ONLY,
)


def own_effect(function: Function) -> Effect:
    """What a call of this function does before any of its body runs."""
    effect = Effect.NONE if function.step is None else Effect.STEP
    if function.native in _NATIVES:
        return effect | _NATIVES[function.native]
    if function.world:
        return effect | (Effect.SQL if function.module == "std.sql" else Effect.WORLD)
    return effect
