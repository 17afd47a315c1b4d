"""Build and run an application in each language, with that language's real tools."""

import contextlib
import fcntl
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

import pytest

import qoqivm
from qoqivm.gen import generate
from tests.support.ports import free_port

EXAMPLE = Path(__file__).parents[2] / "examples" / "shop"
_PROGRAMS = {"python": [], "ts": ["node", "npm"], "go": ["go", "gofmt"], "php": ["php"]}
_OLDEST_NODE = 26
_CACHE = Path(tempfile.gettempdir()) / f"qoqivm-tests-{os.getuid()}"
# Annotations are evaluated only when asked for, as pydantic or a Queue would ask.
_READ_ANNOTATIONS = """
import importlib, sys, typing
module = importlib.import_module(sys.argv[1])
typing.get_type_hints(module)
for thing in vars(module).values():
    if isinstance(thing, typing.TypeAliasType):
        thing.__value__
    elif isinstance(thing, type) and thing.__module__ == module.__name__:
        for part in (thing, *filter(callable, vars(thing).values())):
            getattr(part, "__annotations__", None)
"""


def build(language, source, folder):
    """Generate code from `source` into `folder`, and check it with what else is there."""
    if lack := _lack(language):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(lack)
    [(name, text)] = generate(language, qoqivm.compile_file(source).bytecode).items()
    place = folder / source.stem / name if language == "go" else folder / name
    place.parent.mkdir(exist_ok=True)
    place.write_text(text, encoding="utf-8")
    if language == "python":
        _run(folder, sys.executable, "-c", _READ_ANNOTATIONS, place.stem)
        options = "--isolated", "--no-cache", "--target-version", "py315"
        _run(folder, sys.executable, "-m", "ruff", "check", *options, ".")
        with _shared("mypy") as cache:
            _run(folder, sys.executable, "-m", "mypy", "--strict", "--cache-dir", cache, ".")
    elif language == "ts":
        for name in ("package.json", "tsconfig.json", "listen.ts"):
            shutil.copy(EXAMPLE / "ts" / name, folder)
        (folder / "node_modules").symlink_to(_node_modules())
        _run(folder, "node_modules/.bin/tsc")
        (folder / "node_modules").unlink()  # only the check may need a package
        _run(folder, "node", place)
    elif language == "go":
        shutil.copy(EXAMPLE / "go" / "go.mod", folder)
        assert _run(folder, "gofmt", "-d", ".") == ""
        _run(folder, "go", "vet", "./...")
        if (folder / "main.go").exists():
            _run(folder, "go", "build", "-buildvcs=false", "-o", "app", ".")
    else:
        assert (
            _run(folder, "php", "-d", "display_errors=1", "-d", "error_reporting=-1", place) == ""
        )


class Application:
    """A copy of an application's folder, built, that can be killed and started again."""

    def __init__(self, language, source, folder, **environment):
        shutil.copytree(source.parent / language, folder, dirs_exist_ok=True)
        build(language, source, folder)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/steps"
        self.language, self.folder, self.process = language, folder, None
        self.environment = {**os.environ, **environment, "PORT": str(self.port)}

    def start(self):
        command = {
            "python": [sys.executable, "-m", "uvicorn", "app:app", "--port", str(self.port)],
            "ts": ["node", "app.ts"],
            "go": ["./app"],
            "php": ["php", "-d", "display_errors=1", "-S", f"127.0.0.1:{self.port}", "index.php"],
        }[self.language]
        log = self.folder / "log.txt"
        with log.open("a") as output:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=self.environment, stdout=output, stderr=output
            )
        while self.process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.02)
        pytest.fail(log.read_text())

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


def _lack(language):
    """Why this machine cannot run the language's tests, if it cannot."""
    for program in _PROGRAMS[language]:
        if not shutil.which(program):
            return f"no {program}"
    if language == "ts":
        version = _run(".", "node", "--print", "process.versions.node").strip()
        if int(version.partition(".")[0]) < _OLDEST_NODE:
            return f"Node.js {version} is too old: put {_OLDEST_NODE} or later on PATH"
    return None


def _run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextlib.contextmanager
def _shared(name):
    """A folder that outlasts the run, held against other test processes."""
    (_CACHE / name).mkdir(parents=True, exist_ok=True)
    with (_CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield _CACHE / name


def _node_modules():
    wanted = (EXAMPLE / "ts" / "package.json").read_bytes()
    with _shared(f"npm-{zlib.crc32(wanted):x}") as cache:
        if not (cache / "package-lock.json").exists():
            (cache / "package.json").write_bytes(wanted)
            _run(cache, "npm", "install", "--no-audit", "--no-fund", "--ignore-scripts")
    return cache / "node_modules"
