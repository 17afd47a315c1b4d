"""A program's SQL on Postgres. It keeps no session state, so it works behind PgBouncer."""

import asyncio
import re
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from qoqivm.persist.database import DatabaseError, ErrorKind, Scalar, Table, without_password
from qoqivm.persist.sessions.session import Budget, Session
from qoqivm.persist.sessions.tls import HOW_TO_OPT_OUT, with_verified_tls

try:
    import asyncpg
except ImportError:
    raise DatabaseError(
        "connection", "Postgres needs an extra: pip install 'qoqivm[postgres]'"
    ) from None

type Connection = asyncpg.Connection

CONNECT_TIMEOUT_S = 10.0
ERRORS = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)

_AS_TEXT = ("date", "time", "timestamp", "timestamptz", "interval", "numeric", "uuid")
_KINDS: dict[str, ErrorKind] = {  # by SQLSTATE, or its class
    "08": "connection",
    "23": "constraint",
    "25006": "connection",  # read-only
    "40": "busy",
    "53": "connection",
    "55P03": "busy",
    "57": "connection",
    "57014": "timeout",
    "58": "connection",
}
_ROWS_PER_FETCH = 500
_STRAY_AT = re.compile(r"\w+://[^@/#?]*[@/#][^@?]*@")
_PORTS = re.compile(r"(?::|[?&]port=)([0-9]+)(?=[,/?&]|$)")
_HOW_TO_ESCAPE = "in a user, password or database, write @ as %40, / as %2F and # as %23"

# Whatever may hold a "?" that is no parameter is matched whole.
TOKEN = re.compile(
    r"""  (?P<comment> --[^\n\r]* | /\*.*?(?:\*/|\Z) )
        | [eE]'(?:[^'\\]|\\.|'')*+'? | '[^']*'? | "[^"]*"?
        | \$(?P<tag>\w*)\$ .*? (?:\$(?P=tag)\$|\Z)
        | \w[\w$]* | \?\d* | \S
    """,
    re.VERBOSE | re.DOTALL,
)


async def connect(url: str, **options: Any) -> Connection:
    """A connection that prepares no named statement, unless `options` say so."""
    options = {"statement_cache_size": 0, "timeout": CONNECT_TIMEOUT_S, **options}
    secured = url
    try:
        if _STRAY_AT.match(url):
            # The driver would take a part of the password for a host, and look it up.
            raise asyncpg.InterfaceError(_HOW_TO_ESCAPE)
        if any(int(port) > 65_535 for port in _PORTS.findall(url.rpartition("@")[2])):
            # The resolver would wrap it round, and the password would go to another port.
            raise asyncpg.InterfaceError("its port is over 65535")
        secured = with_verified_tls(url)
        return await asyncpg.connect(secured, **options)
    except (ValueError, IndexError, OverflowError, *ERRORS) as error:
        reason = _why_not(error)
        if secured != url and (isinstance(error, ssl.SSLError) or "SSL" in reason):
            reason += f"; {HOW_TO_OPT_OUT}"
    raise DatabaseError("connection", f"cannot connect to {without_password(url)}: {reason}")


def _why_not(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is refused: {error.verify_message.removesuffix('.')}"
    if str(error).startswith("root certificate file"):
        return "checking SSL needs the file of a root certificate: add &sslrootcert=PATH"
    if str(error).startswith(("`sslmode`", "`sslnegotiation`")):
        return str(error).replace("`", "")
    if isinstance(error, ValueError | IndexError | OverflowError):
        # The parser's own message would quote a part of the URL, perhaps of the password.
        return "it is not a URL such as postgres://user:password@host:5432/database"
    return str(error).partition("\n")[0] or "it did not answer in time"


async def connect_for_program(url: str) -> Connection:
    connection = await connect(url)
    try:
        with translated_errors():
            for name in _AS_TEXT:
                await connection.set_type_codec(
                    name, schema="pg_catalog", encoder=str, decoder=str, format="text"
                )
    except BaseException:
        connection.terminate()
        raise
    return connection


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise
    except (asyncpg.PostgresError, ValueError) as error:
        state = getattr(error, "sqlstate", None) or ""
        kind = _KINDS.get(state) or _KINDS.get(state[:2], "statement")
        raise DatabaseError(kind, str(error)) from None
    except ERRORS as error:
        raise DatabaseError("connection", str(error)) from None


def numbered(statement: str, parameters: Sequence[Scalar]) -> str:
    """With `$n` for each `?`, typed as the value would be if it were written there."""
    highest = 0

    def replace(match: re.Match[str]) -> str:
        nonlocal highest
        token = match[0]
        if token[0] != "?":
            return token
        number = int(token[1:10]) if token[1:] else highest + 1
        highest = max(highest, number)
        value = parameters[number - 1] if 0 < number <= len(parameters) else None
        return f" ${number}{_cast(value)} "

    text = TOKEN.sub(replace, statement)
    if highest != len(parameters):
        given = len(parameters)
        raise DatabaseError("statement", f"the statement has {highest} ?, but {given} were given")
    return text


def _cast(value: Scalar) -> str:
    if isinstance(value, bool):
        return "::bool"
    if isinstance(value, int):
        return "::int4" if abs(value) < 1 << 31 else "::int8"
    return "::float8" if isinstance(value, float) else ""


class PostgresSession(Session):
    def __init__(
        self, connection: Connection, timeout_s: float, result_bytes: int, depth: int = 0
    ) -> None:
        super().__init__(timeout_s, result_bytes, depth)
        self.connection = connection

    async def run(
        self, statement: str, parameters: Sequence[Scalar], wants_rows: bool
    ) -> tuple[int, Table]:
        text = numbered(statement, parameters)
        # A failure would spoil the transaction around it, and rows can be read a few at a time
        # only inside one.
        if not self.connection.is_closed() and self.connection.is_in_transaction():
            enter, leave, undo = "SAVEPOINT s", "RELEASE s", "ROLLBACK TO s; RELEASE s"
        elif wants_rows:
            enter, leave, undo = "BEGIN", "COMMIT", "ROLLBACK"
        else:
            return await self._attempt(text, parameters, wants_rows)
        try:
            await self.control(enter)
            outcome = await self._attempt(text, parameters, wants_rows)
        except BaseException:
            with suppress(DatabaseError):
                await self.control(undo)
            raise
        if self.connection.is_in_transaction():
            await self.control(leave)
        return outcome

    async def control(self, statement: str) -> None:
        try:
            with translated_errors():
                await self.connection.execute(statement, timeout=self.timeout_s)
        except TimeoutError:
            self.connection.terminate()
            raise self.timed_out() from None

    async def close(self) -> None:
        self.closed = "the connection is closed"
        with suppress(*ERRORS):
            await self.connection.close(timeout=CONNECT_TIMEOUT_S)

    async def _attempt(
        self, text: str, parameters: Sequence[Scalar], wants_rows: bool
    ) -> tuple[int, Table]:
        try:
            with translated_errors():
                async with asyncio.timeout(self.timeout_s):
                    prepared = await self.connection.prepare(text, name="")
                    if wants_rows:
                        return 0, await self._read(prepared, parameters)
                    await prepared.fetch(*parameters)
        except TimeoutError:
            raise self.timed_out() from None
        verb, *counts = (prepared.get_statusmsg() or "").split(" ")
        changes = verb in ("INSERT", "UPDATE", "DELETE", "MERGE")
        return int(counts[-1]) if changes else 0, Table((), ())

    async def _read(self, prepared: Any, parameters: Sequence[Scalar]) -> Table:
        budget = Budget(self.result_bytes)
        async for record in prepared.cursor(*parameters, prefetch=_ROWS_PER_FETCH):
            budget.add([cell if isinstance(cell, Scalar) else str(cell) for cell in record])
        return Table([column.name for column in prepared.get_attributes()], budget.rows)


async def open_postgres(url: str, timeout_s: float, result_bytes: int) -> PostgresSession:
    return PostgresSession(await connect_for_program(url), timeout_s, result_bytes)
