"""Files and standard input. Every call to the system is made on a thread, off the event loop."""

import asyncio
import os
import secrets
import stat
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from qoqivm.stdlib.checks import library_error
from qoqivm.stdlib.registry import native
from qoqivm.stdlib.world import Refusal, World, too_large
from qoqivm.vm.failure import Failure, too_long
from qoqivm.vm.values import Value, Variant, ok

_TIMEOUT_S = 60
_CHUNK_BYTES = 64 * 1024
_SHOWN_PATH = 300


def system_error(module: str, subject: str, error: OSError) -> Variant:
    kinds = {FileNotFoundError: "missing", PermissionError: "denied", TimeoutError: "timeout"}
    why = error.strerror or "it took too long"
    return library_error(module, kinds.get(type(error), "other"), f"{subject[:_SHOWN_PATH]}: {why}")


async def _on_file(path: str, action: Callable[[str], Value]) -> Variant:
    if "\0" in path:
        raise Failure("argument", "a path cannot hold the character NUL")
    try:
        async with asyncio.timeout(_TIMEOUT_S):
            return ok(await asyncio.to_thread(action, path))
    except OSError as error:
        return system_error("io", path, error)
    except Refusal as refusal:
        return library_error("io", refusal.kind, f"{path[:_SHOWN_PATH]}: {refusal.message}")


@native("io.readFile", world=True)
async def read_file(world: World, path: str) -> Variant:
    return await _on_file(path, lambda path: _read(path, world.limits.text_length))


@native("io.writeFile", world=True)
async def write_file(world: World, path: str, text: str) -> Variant:
    return await _on_file(path, lambda path: _replace(path, text))


@native("io.appendFile", world=True)
async def append_file(world: World, path: str, text: str) -> Variant:
    return await _on_file(path, lambda path: _write(path, "ab", text))


@native("io.remove", world=True)
async def remove(world: World, path: str) -> Variant:
    return await _on_file(path, os.remove)


@native("io.exists", world=True)
async def exists(world: World, path: str) -> bool:
    return (await _on_file(path, os.path.exists)).fields[0] is True


def _open_at_once(path: str, flags: int) -> int:
    """Opening a pipe would wait for its other end, on a thread that no time-out can take back."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0), 0o666)


def _read(path: str, limit_bytes: int) -> str:
    with open(path, "rb", opener=_open_at_once) as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise Refusal("other", "it is not an ordinary file")
        if status.st_size > limit_bytes or len(data := file.read(limit_bytes + 1)) > limit_bytes:
            raise too_large("the file", limit_bytes)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Refusal("encoding", f"line {line} is not UTF-8; save the file as UTF-8") from None


def _write(path: str, mode: str, text: str, permissions: int | None = None) -> None:
    with open(path, mode, opener=_open_at_once) as file:
        if permissions is not None:
            os.chmod(path, permissions)
        file.write(text.encode())
        file.flush()
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            os.fsync(file.fileno())


def _replace(path: str, text: str) -> None:
    """Write beside the file and then rename, so that a full disk or a crash loses nothing."""
    if not os.path.basename(path) or (os.path.exists(path) and not os.path.isfile(path)):
        _write(path, "wb", text)  # a device, or something that the system will refuse
        return
    target = Path(os.path.realpath(path))
    permissions = None
    with suppress(FileNotFoundError), target.open("r+b"):  # a rename would ignore "read-only"
        permissions = stat.S_IMODE(target.stat().st_mode)
    draft = target.with_name(f".qoqivm-{secrets.token_hex(8)}")
    try:
        _write(str(draft), "xb", text, permissions)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


class _Input:
    """Standard input, by lines. A reader that is cancelled leaves what came for the next."""

    def __init__(self) -> None:
        self._lines: deque[bytes] = deque()
        self._partial = bytearray()
        self._reading: Future[bytes] | None = None
        self._turn = asyncio.Lock()

    async def line(self, limit_bytes: int) -> bytes | None:
        async with self._turn:
            while not self._lines:
                if len(self._partial) > limit_bytes:
                    raise too_long(len(self._partial), limit_bytes)
                chunk = await self._chunk()
                if not chunk and not self._partial:
                    return None
                *ended, rest = (chunk or b"\n").split(b"\n")
                for end in ended:
                    self._lines.append(bytes(self._partial) + end)
                    self._partial.clear()
                self._partial += rest
            return self._lines.popleft()

    async def _chunk(self) -> bytes:
        if self._reading is None:
            self._reading = Future()
            self._reading.set_running_or_notify_cancel()
            # Not the loop's pool, whose threads keep a process from ending while they wait.
            threading.Thread(target=_read_input, args=(self._reading,), daemon=True).start()
        chunk = await asyncio.wrap_future(self._reading)
        self._reading = None
        return chunk

    async def close(self) -> None:
        """Standard input belongs to the process, and stays open."""


def _read_input(chunk: Future[bytes]) -> None:
    try:
        chunk.set_result(os.read(0, _CHUNK_BYTES))
    except OSError:
        chunk.set_result(b"")


@native("io.readLine", world=True)
async def read_line(world: World) -> str | None:
    line = await world.shared("standard input", _Input).line(world.limits.text_length)
    return None if line is None else line.removesuffix(b"\r").decode("utf-8-sig", "replace")
