"""Who may ask. A page from elsewhere, in a browser on this machine, must get nothing."""

import contextlib
import ipaddress
import socket
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; media-src 'self' blob:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Answers under `names` and loopback's. One that is `open` also does under its machine's, or any number.

    Another site can make its own name lead here, but it cannot do that with a number.
    """

    def __init__(self, app: ASGIApp, names: Iterable[str], is_open: bool) -> None:
        own = [socket.gethostname(), f"{socket.gethostname()}.local"] if is_open else []
        self._names = {_name_in(name) or name for name in (*names, *own, "localhost")}
        self._app, self._is_open = app, is_open

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, with_headers)

    def _refusal(self, headers: Headers) -> JSONResponse | None:
        host = headers.get("host", "")
        if not self._is_own(_name_in(host)):
            return JSONResponse(
                {"detail": "this is not the server's name; give it as --allow-host"}, 400
            )
        if headers.get("origin", f"http://{host}").partition("://")[2].lower() != host.lower():
            return JSONResponse({"detail": "pages of other sites may not use this server"}, 403)
        return None

    def _is_own(self, name: str) -> bool:
        with contextlib.suppress(ValueError):
            if ipaddress.ip_address(name).is_loopback or self._is_open:
                return True
        return name in self._names


def _name_in(host: str) -> str:
    """Without its port, which a tunnel or a container may have changed."""
    with contextlib.suppress(ValueError):
        return urlsplit(f"//{host}").hostname or ""
    return ""
