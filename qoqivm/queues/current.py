"""What a Python handler can know of its attempt, and the ways in which it may not answer."""

from collections.abc import Callable
from contextvars import ContextVar
from datetime import timedelta

from msgspec import Struct

from qoqivm import errors
from qoqivm.vm.durations import parse_duration


class CurrentStep(Struct, frozen=True):
    name: str
    key: str  # the same in every attempt of this call, and in no other call
    attempt: int
    instance: str
    version: str
    deadline: int  # in milliseconds since 1970
    make_token: Callable[[], str]

    @property
    def token(self) -> str:
        """The secret that a later answer must carry."""
        return self.make_token()


CURRENT: ContextVar[CurrentStep] = ContextVar("qoqivm.current_step")


def current_step() -> CurrentStep:
    try:
        return CURRENT.get()
    except LookupError:
        raise errors.Error("current_step() works only inside the handler of a step") from None


class Retry(Exception):
    """Raise it to be run again, under the same key. `after` is seconds, a timedelta or "30s"."""

    def __init__(self, reason: str = "asked to be run again", after: float | timedelta | str = 1):
        super().__init__(reason)
        if isinstance(after, str):
            self.after_ms = parse_duration(after)
        else:
            seconds = after.total_seconds() if isinstance(after, timedelta) else after
            self.after_ms = round(seconds * 1000)


class Fail(Exception):
    """Raise it for a mistake that no further attempt can mend: the instance stops."""


class AnswerLater(Exception):
    """Raise it having kept `current_step()`: the answer will come through `answer_attempt`."""
