"""What every request passes first, before any of its body is read: the key, the rate, and the size."""

import hmac
import time
from collections import Counter

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 16 * 2**20
MOST_A_MINUTE = 300
"""Requests from one address without the key."""

_OPEN = ("/healthz", "/openapi.json")
_TOO_LARGE = f"A request may have {MOST_BYTES // 2**20} MB. Send it in parts"


class Guard:
    def __init__(self, app: ASGIApp, key: str) -> None:
        self.app, self.key, self.minute, self.counts = app, key.encode(), 0, Counter[str]()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MOST_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, counted, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = dict(scope["headers"])
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not hmac.compare_digest(key.strip(), self.key):
            if (minute := int(time.monotonic() // 60)) != self.minute:
                self.minute, self.counts = minute, Counter()
            self.counts[caller := (scope.get("client") or [""])[0]] += 1
            if self.counts[caller] > MOST_A_MINUTE:
                said = f"Without the key, the limit is {MOST_A_MINUTE} requests a minute"
                return JSONResponse({"detail": said}, 429, {"Retry-After": "60"})
            if scope["path"] not in _OPEN:
                said = "Give the API key as Authorization: Bearer KEY"
                return JSONResponse({"detail": said}, 401, {"WWW-Authenticate": "Bearer"})
        return (
            JSONResponse({"detail": _TOO_LARGE}, 413) if int(headers.get(b"content-length", 0)) > MOST_BYTES else None
        )
