"""The environment, and other programs: run with no shell, and never left running behind."""

import asyncio
import os
import signal
from asyncio.subprocess import PIPE, Process
from contextlib import suppress

from qoqivm.stdlib.checks import library_error, valid_text
from qoqivm.stdlib.io import system_error
from qoqivm.stdlib.registry import native
from qoqivm.stdlib.world import Refusal, World, read_bounded, seconds_of
from qoqivm.vm.failure import Failure
from qoqivm.vm.values import Struct, Variant, ok, shape

OUTPUT = shape("std.os.Output", None, ("status", "stdout", "stderr"))

_REAPING_S = 1


@native("os.env", world=True)
def env(name: str) -> str | None:
    value = os.environ.get(name)
    return None if value is None else valid_text(value)


@native("os.args", world=True)
async def args(world: World) -> list[str]:
    return [valid_text(argument) for argument in world.args]


@native("os.run", world=True)
async def run(
    world: World, program: str, arguments: list[str], text_in: str, timeout_ms: int
) -> Variant:
    if any("\0" in word for word in (program, *arguments)):
        raise Failure("argument", "a program's name or argument cannot hold the character NUL")
    try:
        async with asyncio.timeout(seconds_of(timeout_ms)):
            process = await asyncio.create_subprocess_exec(
                program, *arguments, stdin=PIPE, stdout=PIPE, stderr=PIPE, start_new_session=True
            )
            return ok(await _see_through(world, process, text_in))
    except OSError as error:
        return system_error("os", program, error)
    except Refusal as refusal:
        return library_error("os", refusal.kind, f"{program}: {refusal.message}")


async def _see_through(world: World, process: Process, text_in: str) -> Struct:
    assert process.stdin and process.stdout and process.stderr
    streams = (process.stdout, process.stderr)
    readers = [asyncio.create_task(read_bounded(world, s.read, "its output")) for s in streams]
    try:
        if not process.stdin.is_closing():  # it may have ended already
            process.stdin.write(text_in.encode())
            process.stdin.close()
        written = await asyncio.gather(*readers)
        status = await process.wait()
    except BaseException:
        _kill(process)
        for reader in readers:
            reader.cancel()
        await asyncio.gather(*readers, return_exceptions=True)
        # Its pipes close only once they are read to the end.
        with suppress(TimeoutError):
            async with asyncio.timeout(_REAPING_S):
                for stream in streams:
                    await stream.read()
                await process.wait()
        raise
    return Struct(OUTPUT, [status, *(data.decode(errors="replace") for data in written)])


def _kill(process: Process) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if os.name == "posix":
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()
