"""Who is calling, and what they may do.

The store holds only a hash of each token. A token is long and random, so a fast hash is enough,
and looking one up by its hash tells a stopwatch nothing about the token.
"""

import asyncio
import time
from enum import IntEnum
from hashlib import sha256

from msgspec import Struct

from qoqivm import errors
from qoqivm.home import new_token
from qoqivm.persist.records import Token
from qoqivm.persist.store import Store
from qoqivm.sched.identity import name_problem

_HOME = "home"
_LOOKS_APART_S = 0.05  # so that strangers cannot keep the store busy


class Role(IntEnum):
    """Each may do all that those before it may."""

    anyone = 0
    app = 1
    operator = 2
    admin = 3


class Caller(Struct, frozen=True):
    name: str
    role: Role
    hash: bytes
    session: bytes | None = None  # the hash of the console's session that stands in for the token


def _hash(token: str) -> bytes:
    return sha256(token.encode(errors="surrogatepass")).digest()


def is_token(row: Token) -> bool:
    return row.role in Role.__members__


class Tokens:
    def __init__(self, store: Store, home_token: str) -> None:
        self._store = store
        self._home = Caller(_HOME, Role.admin, _hash(home_token))
        self._callers = {self._home.hash: self._home}
        self.passes: dict[bytes, Token] = {}  # the console's links and sessions, by hash
        self._looking = asyncio.Lock()
        self._looked_s = 0.0

    def known(self, authorization: str) -> Caller | None:
        scheme, _, token = authorization.partition(" ")
        return self._callers.get(_hash(token.strip())) if scheme.lower() == "bearer" else None

    def with_hash(self, hash: bytes) -> Caller | None:
        return self._callers.get(hash)

    def stands(self, caller: Caller) -> bool:
        signed_out = caller.session and caller.session not in self.passes
        return caller.hash in self._callers and not signed_out

    async def find(self, authorization: str) -> Caller:
        if not authorization:
            raise errors.Unauthorized("a token is needed: send `Authorization: Bearer TOKEN`")
        if not self.known(authorization):
            await self.look_again()
        if caller := self.known(authorization):
            return caller
        raise errors.Unauthorized("the token is not one of this daemon's")

    async def look_again(self) -> None:
        """For what another daemon has only just made."""
        if self._store.shared:
            await self.refresh(_LOOKS_APART_S)

    async def refresh(self, apart_s: float = 0) -> None:
        """Afterwards, what the store held when this was called is known. Callers share a look."""
        called_s = time.monotonic()
        async with self._looking:
            if self._looked_s > called_s:
                return
            await asyncio.sleep(max(self._looked_s + apart_s - time.monotonic(), 0))
            began_s = time.monotonic()
            rows = await self._store.tokens()
            self.passes = {row.hash: row for row in rows if not is_token(row)}
            stored = [Caller(t.name, Role[t.role], t.hash) for t in rows if is_token(t)]
            self._callers = {caller.hash: caller for caller in [*stored, self._home]}
            self._looked_s = began_s

    async def add(self, name: str, role: str) -> str:
        if problem := name_problem(name, "a token's name"):
            raise errors.Invalid(problem)
        token = new_token()
        if name == _HOME or not await self._store.add_token(name, role, _hash(token)):
            raise errors.Conflict(f"there is a token named '{name}' already")
        await self.refresh()
        return token

    async def remove(self, name: str) -> None:
        if name == _HOME:
            raise errors.Conflict("to replace the home's token, delete its file and restart")
        if name_problem(name, "") or not await self._store.remove_token(name):
            raise errors.NotFound(f"there is no token named {name[:255]!r}")
        await self.refresh()
