"""The application's end of the step protocol, as an ASGI app. It obeys signed requests only."""

from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from typing import Any

from qoqivm.queues.contract import Outcome
from qoqivm.queues.current import CurrentStep
from qoqivm.queues.protocol import is_genuine, key_of, reply_of
from qoqivm.vm.json import Mismatch, dumps, parse
from qoqivm.vm.limits import JSON_DEPTH, MIB

type Scope = MutableMapping[str, Any]
type Receive = Callable[[], Awaitable[Scope]]
type Send = Callable[[Scope], Awaitable[None]]

_BODY_BYTES = 64 * MIB  # the arguments' limit, with room for what JSON adds


class Application:
    def __init__(
        self,
        carry_out: Callable[[Mapping[str, Any], CurrentStep], Awaitable[Outcome]],
        secret: str,
    ) -> None:
        self._carry_out = carry_out
        self._key = key_of(secret)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            for stage in ("startup", "shutdown"):
                await receive()
                await send({"type": f"lifespan.{stage}.complete"})
        elif scope["type"] == "http":
            status, reply = await self._answer(scope, receive)
            body = dumps(reply)
            headers = [
                (b"content-type", b"application/json"),
                (b"content-length", b"%d" % len(body)),
            ]
            await send({"type": "http.response.start", "status": status, "headers": headers})
            await send({"type": "http.response.body", "body": body})

    async def _answer(self, scope: Scope, receive: Receive) -> tuple[int, object]:
        body, more = bytearray(), True
        while more:
            message = await receive()
            body += message.get("body", b"")
            more = message.get("more_body", False)
            if len(body) > _BODY_BYTES:
                return 413, {"error": "too_large"}
        headers = {
            name.decode("latin-1"): text.decode("latin-1") for name, text in scope["headers"]
        }
        if not is_genuine(self._key, headers, bytes(body)):
            return 401, {"error": "signature"}
        try:
            arguments, current = _read(parse(bytes(body), JSON_DEPTH + 2))
        except Mismatch, KeyError, TypeError, ValueError:
            return 400, {"error": "request"}
        return reply_of(await self._carry_out(arguments, current))


def _read(call: Any) -> tuple[dict[str, Any], CurrentStep]:
    token = call["token"]
    return dict(call["args"]), CurrentStep(
        name=str(call["step"]),
        key=call["key"],
        attempt=call["attempt"],
        instance=call["instance"],
        version=call["version"],
        deadline=call["deadline"],
        make_token=lambda: token,
    )
