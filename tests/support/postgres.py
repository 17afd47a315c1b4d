"""A throwaway Postgres, and a PgBouncer before it, on loopback."""

import asyncio
import getpass
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.ports import free_port

PASSWORD = "s3cret-of-the-tests"
HOW_TO = "these tests need Postgres and PgBouncer: apt-get install postgresql pgbouncer"


class NotInstalled(Exception):
    pass


def find(program):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    path = os.pathsep.join([*map(str, debian), os.environ.get("PATH", ""), "/usr/sbin"])
    if found := shutil.which(program, path=path):
        return found
    raise NotInstalled(HOW_TO)


def sql(url, statement):
    """Run statements from code with or without an event loop; a SELECT gives its rows."""
    import asyncpg

    async def run():
        connection = await asyncpg.connect(url, statement_cache_size=0)
        try:
            if statement.lstrip().startswith(("SELECT", "EXPLAIN")):
                return [tuple(row) for row in await connection.fetch(statement)]
            return await connection.execute(statement)
        finally:
            await connection.close()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, run()).result()


class Server:
    """A process with a folder and a port. Neither program agrees to run as root."""

    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="qoqivm-pg-"))
        self.user = "postgres" if os.geteuid() == 0 else None
        self.process = None
        shutil.chown(self.folder, self.user or getpass.getuser())

    def url(self, database="postgres"):
        return f"postgres://qoqivm:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def launch(self, *command):
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(
                command, user=self.user, cwd=self.folder, stdout=log, stderr=log
            )
        while self.process.poll() is None:
            try:
                sql(self.url(), "SELECT 1")
                return
            except Exception:
                time.sleep(0.05)
        raise RuntimeError((self.folder / "log").read_text())

    def stop(self, how=signal.SIGQUIT):
        """By default as a crash: Postgres then recovers from its log."""
        if self.process and self.process.poll() is None:
            self.process.send_signal(how)
            self.process.wait()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)


class Postgres(Server):
    """`durable` keeps fsync on, as a benchmark must; killing a process does not need it."""

    def __init__(self, durable=False):
        self.program = find("postgres")
        super().__init__()
        self.durable = durable
        self.settings = {}
        self.numbers = itertools.count(1)

    def start(self):
        data = self.folder / "data"
        if not data.exists():
            (self.folder / "password").write_text(PASSWORD)
            initdb = [find("initdb"), "-D", data, "-U", "qoqivm", "--pwfile=password", "-N"]
            initdb += ["-A", "password", "-E", "UTF8", "--locale=C"]
            subprocess.run(initdb, user=self.user, cwd=self.folder, check=True, capture_output=True)
        settings = {
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "max_connections": 200,
            "fsync": "on" if self.durable else "off",
            **self.settings,
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        self.launch(self.program, "-D", data, "-p", str(self.port), *options)

    def restart(self):
        self.stop()
        self.start()

    def create_database(self):
        name = f"test{next(self.numbers)}"
        sql(self.url(), f"CREATE DATABASE {name}")
        return name

    def drop_database(self, name):
        sql(self.url(), f"DROP DATABASE {name} WITH (FORCE)")


class PgBouncer(Server):
    """Transaction mode, with a pool small enough that clients swap servers."""

    def __init__(self, postgres):
        self.program = find("pgbouncer")
        super().__init__()
        self.postgres = postgres

    def start(self):
        (self.folder / "users").write_text(f'"qoqivm" "{PASSWORD}"\n')
        (self.folder / "ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\n"
            "unix_socket_dir =\nauth_type = plain\nauth_file = users\npool_mode = transaction\n"
            "default_pool_size = 8\nserver_round_robin = 1\nserver_login_retry = 1\n"
        )
        self.launch(self.program, "ini")

    def stop(self, how=signal.SIGTERM):
        super().stop(how)
