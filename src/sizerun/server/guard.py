"""What every request passes first, before any of its body is read: its origin, the key, the rate, and the size."""

import time
from collections import defaultdict

import sqlalchemy as sa
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import cookie_parser
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sizerun.errors import SizerunError
from sizerun.server.access import COOKIE
from sizerun.server.db.engine import UNREACHABLE
from sizerun.server.sign_ins import SignIns

MOST_BYTES, MOST_UPLOADED, MOST_HOOKED, MOST_KEYLESS = 16 * 2**20, 500 * 2**20, 4 * 2**20, 2**16
"""The bytes in a request with the key, in an upload, in a webhook, and in any other request without the key."""
MOST_A_MINUTE = 300
"""Requests from one address without the key. A picture or a part of a page counts as a tenth."""

_OPEN = ("/", "/healthz", "/openapi.json", "/docs", "/sign-in", "/fitting-room", "/widget.js")
_LIGHT = ("/static/", "/shopper/picture", "/widget.js")
_SHOPPERS, _HOOKS = "/shopper/", "/webhooks/"
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"referrer-policy", b"same-origin")]


class Guard:
    """ASGI middleware. It sets `keyed` in a request's scope if the caller has the key or is signed in.

    A route may set `genuine` there, as for a signed webhook, and the request then does not count towards the rate.
    """

    def __init__(self, app: ASGIApp, sign_ins: SignIns) -> None:
        """It stands before an `app`, and admits the callers who have the key or one of the `sign_ins`."""
        self.app = app
        self.sign_ins = sign_ins
        self.access = sign_ins.access
        self.minute = 0
        self.counts = defaultdict[str, float](float)
        """The requests without the key from each address, in this minute."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Refuse the request in a `scope`, or pass it on with its channels to `receive` and to `send`."""
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers = {name.decode(): value.decode("latin-1") for name, value in scope["headers"]}
        path = scope["path"]
        caller = scope["client"][0] if scope.get("client") else ""
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > most:
                raise _too_large(most)
            return message

        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                private = [] if path.startswith(_LIGHT) else [(b"cache-control", b"no-store")]
                message["headers"] = [*message["headers"], *_HEADERS, *private]
                if scope.get("genuine") and not scope["keyed"]:
                    self.counts[caller] -= 1
            await send(message)

        try:
            self._check_origin(headers, path)
            keyed = scope["keyed"] = await self._keyed(headers, scope["method"])
            most = _most_bytes(path, keyed)
            if not keyed:
                self._check_stranger(caller, path)
            if int(headers.get("content-length", 0)) > most:
                raise _too_large(most)
        except HTTPException as refusal:
            response = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            return await response(scope, receive, marked)
        return await self.app(scope, counted, marked)

    async def _keyed(self, headers: dict[str, str], method: str) -> bool:
        """A cookie counts for a change only if the browser says that one of our own pages asked for it."""
        scheme, _, key = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self.access.is_key(key.strip())
        cookie = cookie_parser(headers.get("cookie", "")).get(COOKIE, "")
        if not cookie or not (method in ("GET", "HEAD") or _is_own(headers)):
            return False
        try:
            return await run_in_threadpool(self.sign_ins.is_valid, cookie)
        except sa.exc.OperationalError:
            raise HTTPException(503, UNREACHABLE) from None
        except SizerunError as error:
            raise HTTPException(503, str(error)) from None

    def _check_origin(self, headers: dict[str, str], path: str) -> None:
        if "origin" in headers and not _is_own(headers):
            if headers["origin"] not in self.access.origins:
                raise HTTPException(403, "This origin is not among those that the server was started with")
            if "cookie" in headers and not path.startswith((_SHOPPERS, *_LIGHT)):
                raise HTTPException(403, "The workbench's sign-in serves only its own pages")

    def _check_stranger(self, caller: str, path: str) -> None:
        if (minute := int(time.monotonic() // 60)) != self.minute:
            self.minute = minute
            self.counts.clear()
        if self.counts[caller] >= MOST_A_MINUTE:
            said = f"Without the key, the limit is {MOST_A_MINUTE} requests a minute"
            raise HTTPException(429, said, {"Retry-After": "60"})
        self.counts[caller] += 0.1 if path.startswith(_LIGHT) else 1
        if path not in _OPEN and not path.startswith((*_LIGHT, _SHOPPERS, _HOOKS)):
            raise HTTPException(401, "Give the API key as Authorization: Bearer KEY", {"WWW-Authenticate": "Bearer"})


def _most_bytes(path: str, keyed: bool) -> int:
    if keyed:
        return MOST_UPLOADED if path.startswith("/v1/files/") else MOST_BYTES
    return MOST_HOOKED if path.startswith(_HOOKS) else MOST_KEYLESS


def _is_own(headers: dict[str, str]) -> bool:
    """Whether the request comes from one of the server's own pages."""
    return headers.get("origin", "").partition("://")[2] == headers.get("host")


def _too_large(most: int) -> HTTPException:
    size = f"{most // 2**20} MB" if most >= 2**20 else f"{most // 2**10} kB"
    return HTTPException(413, f"This request may have {size}. Send it in parts, or a large table as Parquet")
