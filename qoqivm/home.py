"""The folder where a daemon leaves its token and address, and where its clients look for them.

Invariant: only its owner can read a file here, and a reader never sees one half written.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
lazy from tempfile import mkstemp

from qoqivm.errors import Error


def new_token() -> str:
    return f"qv_{os.urandom(24).hex()}"


class Home:
    def __init__(self) -> None:
        self.path = Path(os.environ.get("QOQIVM_HOME") or "~/.qoqivm").expanduser().absolute()

    def token(self) -> str | None:
        return self._read("token")

    def address(self) -> str | None:
        return self._read("address")

    def make_token(self) -> str:
        """The token that is there, or a new one. Daemons that start together agree on it."""
        if self.token() is None:
            self._write("token", new_token(), os.link)
        if not (token := self.token()):
            raise Error(f"{self.path / 'token'} is empty: remove it, and a new token will be made")
        return token

    def announce(self, address: str) -> None:
        self._write("address", address, os.replace)

    def withdraw(self, address: str) -> None:
        """Unless another daemon has announced itself since."""
        with suppress(OSError, Error):
            if self.address() == address:
                (self.path / "address").unlink()

    def _read(self, name: str) -> str | None:
        try:
            return (self.path / name).read_text("utf-8-sig", "replace").strip()
        except FileNotFoundError, NotADirectoryError:
            return None
        except OSError as error:
            raise Error(f"{self.path / name} cannot be read: {error.strerror}") from None

    def _write(self, name: str, text: str, put_in_place: Callable[[Path, Path], None]) -> None:
        try:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            descriptor, draft = mkstemp(dir=self.path, prefix=f".{name}-")
            try:
                with open(descriptor, "w", encoding="utf-8") as file:
                    print(text, file=file, flush=True)
                    os.fsync(descriptor)
                with suppress(FileExistsError):
                    put_in_place(Path(draft), self.path / name)
            finally:
                Path(draft).unlink(missing_ok=True)
        except OSError as error:
            raise Error(f"the home {self.path} cannot be written: {error.strerror}") from None
