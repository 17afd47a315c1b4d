"""What all peers share: the client interface, and a rig that owns processes and data."""

import contextlib
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import psutil

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parent.parent
PREFIX = Path(sys.prefix).parent  # the DIR that was given to install.sh
HOST = "127.0.0.1"
DAY = 86400
PASSAGE_BYTES = 4096

Json = dict[str, Any]

# Ids of the instances that have reached their wait in this worker process.
waiting: set[str] = set()


class Client(Protocol):
    """Drives one peer. Every step returns its argument + 1."""

    async def chain(self, key: str, x: int, steps: int) -> int:
        """Run `steps` steps in sequence, starting from x; return x + steps."""

    async def fanout(self, key: str, steps: int) -> list[int]:
        """Run a step on each of range(steps) concurrently; return their results."""

    async def transcript(self, key: str, steps: int) -> int:
        """Keep what each of `steps` steps gives, a `passage`; return the total length."""

    async def park(self, key: str, steps: int) -> None:
        """Start an instance that runs `steps` steps, then waits up to a day for a message."""

    async def wake(self, key: str, message: int) -> int:
        """Send a parked instance its message; return its result, steps + message."""


def passage(number: int) -> str:
    return f"{number:08}" * (PASSAGE_BYTES // 8)


def free_port() -> int:
    with socket.socket() as sock:
        sock.bind((HOST, 0))
        return int(sock.getsockname()[1])


def listening(port: int) -> bool:
    with socket.socket() as sock:
        return sock.connect_ex((HOST, port)) == 0


def wait_until(ready: Callable[[], bool], what: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not ready():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{what} was not ready after {seconds} s")
        time.sleep(0.05)


class Rig:
    """A temporary directory and the processes that use it; leaving it removes both."""

    def __init__(self) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="bench-"))
        self.root.chmod(0o755)  # Postgres may run as another user
        self.data = self.root / "data"
        self.data.mkdir()
        self.log = self.root / "log"
        self.log.touch()
        self._children: list[tuple[subprocess.Popen[str], int]] = []

    def spawn(
        self, *argv: object, stop: int = signal.SIGKILL, **popen: Any
    ) -> subprocess.Popen[str]:
        with self.log.open("a") as log:
            env = {**os.environ, "PYTHONPATH": str(CHECKOUT), "QOQIVM_HOME": str(self.data)}
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, "env": env}
            options |= popen
            child = subprocess.Popen([str(a) for a in argv], cwd=self.root, text=True, **options)
        self._children.append((child, stop))
        return child

    def postgres(self) -> str:
        """Start a new cluster with the default, durable settings; return its URL."""
        bindir = Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
        data, port = self.data / "pg", free_port()
        data.mkdir()
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(data, user)
        if self.spawn(bindir / "initdb", "-NU", "bench", "-Atrust", data, user=user).wait():
            raise RuntimeError("initdb failed")
        server = (bindir / "postgres", "-D", data, "-h", HOST, "-p", port, "-k", data)
        self.spawn(*server, user=user, stop=signal.SIGQUIT)
        probe = (bindir / "pg_isready", "-qU", "bench", "-d", "postgres", "-h", HOST, "-p", port)
        wait_until(lambda: self.spawn(*probe).wait() == 0, "Postgres")
        os.sync()  # keep initdb's writes out of the measurement
        return f"postgresql://bench@{HOST}:{port}/postgres"

    def processes(self) -> list[psutil.Process]:
        roots = [psutil.Process(c.pid) for c, _ in self._children if c.poll() is None]
        return [p for root in roots for p in (root, *root.children(recursive=True))]

    def usage(self) -> dict[str, float]:
        """Memory in bytes and CPU seconds, summed over all processes."""
        total = {"rss": 0.0, "pss": 0.0, "cpu": 0.0}
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                memory = process.memory_full_info()
                total["rss"] += memory.rss
                total["pss"] += memory.pss
                total["cpu"] += sum(process.cpu_times()[:4])
        return total

    def disk_bytes(self) -> int:
        """Size of the data, without the recycled write-ahead logs of SQLite and Postgres."""
        for path in self.data.glob("*.db"):
            with contextlib.closing(sqlite3.connect(path, timeout=30)) as db:
                db.execute("PRAGMA wal_checkpoint(FULL)")
        return sum(
            path.stat().st_size
            for path in self.data.rglob("*")
            if path.is_file() and "pg_wal" not in path.parts and not path.name.endswith("-wal")
        )

    def __enter__(self) -> Rig:
        return self

    def __exit__(self, failed: object, *_: object) -> None:
        if failed:
            print(self.log.read_text(errors="replace")[-3000:], file=sys.stderr)
        for child, stop in reversed(self._children):
            child.send_signal(stop)
            child.wait()
        shutil.rmtree(self.root)
