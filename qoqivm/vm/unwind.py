"""Say where a failure happened, and take it to the handler that is next in line."""

from collections.abc import Iterator

from qoqivm.vm.failure import FATAL, UNCATCHABLE, Failure
from qoqivm.vm.fiber import Frame
from qoqivm.vm.program import Handler, Program

# Of a long chain of calls, a failure keeps both ends.
_INNERMOST_CALLS = 30
_OUTERMOST_CALLS = 10


def place(frame: Frame) -> str:
    """Where a frame stands, as "file:line:column"."""
    line, column = frame.function.places[max(frame.pc - 1, 0)]
    return f"{frame.function.file}:{line}:{column}"


def locate(failure: Failure, frames: list[Frame], program: Program) -> None:
    """Add these calls to those that the failure has come through already."""
    if not failure.at:
        users = (frame for frame in reversed(frames) if frame.function.file in program.sources)
        failure.at = next(map(place, users), "")
    if len(failure.stack) >= _INNERMOST_CALLS:
        return
    hidden = len(frames) - _INNERMOST_CALLS - _OUTERMOST_CALLS
    shown = frames[:_OUTERMOST_CALLS] + frames[-_INNERMOST_CALLS:] if hidden > 0 else frames
    calls = [f"{frame.function.name} at {place(frame)}" for frame in reversed(shown)]
    if hidden > 0:
        calls.insert(_INNERMOST_CALLS, f"... {hidden:,} more")
    failure.stack += calls


def unwind(failure: Failure, frames: list[Frame], cleanup: bool) -> bool:
    """Go to the next handler. With none to go to, leave the frames as they stand."""
    if failure.kind in FATAL:
        return False
    if not (cleanup or failure.unwinding or any(h.catches for _, h in _handlers(failure, frames))):
        return False
    for index, handler in _handlers(failure, frames):
        del frames[index + 1 :]
        frame = frames[index]
        frame.stack[handler.depth :] = [failure.as_value()]
        frame.pc = handler.target
        return True
    return False


def _handlers(failure: Failure, frames: list[Frame]) -> Iterator[tuple[int, Handler]]:
    """The handlers that the failure may go to, innermost first, each with its frame's index."""
    catchable = failure.kind not in UNCATCHABLE
    for index in reversed(range(len(frames))):
        frame = frames[index]
        for handler in frame.function.handlers:
            if handler.start < frame.pc <= handler.end and (catchable or not handler.catches):
                yield index, handler
