"""The refusals that every interface shares. `code` and `status` are their form over HTTP."""

from typing import Any, ClassVar


class Error(Exception):
    """Its text is one sentence that names the cause."""

    code: ClassVar[str] = "error"
    status: ClassVar[int] = 500


class Invalid(Error, ValueError):
    code, status = "invalid", 400


class Forbidden(Error):
    code, status = "forbidden", 403


class Unauthorized(Forbidden):
    """No token was given, or one that the daemon does not know."""

    code, status = "unauthorized", 401


class NotFound(Error, LookupError):
    code, status = "not_found", 404


class Conflict(Error):
    code, status = "conflict", 409


class Ended(Conflict):
    code = "ended"


class TooLate(Error):
    code, status = "too_late", 410


class TooLarge(Error):
    code, status = "too_large", 413


class WrongAnswer(Error):
    code, status = "wrong_answer", 422


class InboxFull(Error):
    code, status = "full", 429


class Unavailable(Error):
    """The store is away or the engine is overloaded. Worth trying again."""

    code, status = "unavailable", 503


class NotSettled(Error, TimeoutError):
    """The wait is over, and what it waited for has not happened yet."""

    code, status = "not_settled", 202


class NoResult(Error):
    """An instance settled, but not by `run` returning. `instance` is how it stands."""

    def __init__(self, message: str, instance: dict[str, Any]) -> None:
        super().__init__(message)
        self.instance = instance


class Cancelled(NoResult):
    code = "cancelled"


class Stopped(NoResult):
    code = "stopped"


class RunError(Error):
    """A plain program failed. Its text shows the source line and the calls."""

    def __init__(self, text: str, code: str, message: str, at: str) -> None:
        super().__init__(text)
        self.failure_code = code
        self.message = message
        self.at = at


def result_of(instance: dict[str, Any]) -> Any:
    """What `run` returned, given an instance as the engine describes it; or why there is none."""
    name, status = instance["id"], instance["status"]
    if status == "stopped":
        stopped = instance["stopped"]
        raise Stopped(f"'{name}' is stopped: {stopped['code']}: {stopped['message']}", instance)
    if "cancelled" in instance:
        raise Cancelled(f"'{name}' was cancelled: {instance['cancelled']}", instance)
    if status not in ("done", "failed"):
        raise NotSettled(f"'{name}' is still {status}")
    return instance["result"]
