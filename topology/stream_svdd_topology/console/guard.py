"""Who may see the console, and who may make it act. docs/security.md says why each check is there."""

import hmac
import ipaddress
import socket
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from stream_svdd.errors import UserError
from stream_svdd_topology.secret_files import read_secret
from stream_svdd_topology.settings import Settings

HEADER = "X-Stream-SVDD"
"""A browser lets another site send this only with our consent, which we never give."""
_LEAST_TOKEN = 16
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, settings: Settings) -> None:
        self._address, self._token = settings.console_http, _token(settings)
        self.host = settings.console_http.rpartition(":")[0]

    def listen(self) -> socket.socket:
        port = int(self._address.rpartition(":")[2])
        try:
            family, *_, place = min(socket.getaddrinfo(self.host.strip("[]"), port, type=socket.SOCK_STREAM))
            if not self._token and not _is_loopback(str(place[0])):
                raise UserError(
                    f"{self._address} is not a loopback address, so the console needs a token: "
                    "give --token-file, or set STREAM_SVDD_CONSOLE_TOKEN"
                )
            return socket.create_server(place, family=family)
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            raise UserError(
                f"cannot serve on {self._address} ({cause}): choose another with --http"
            ) from error

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # With a token any name will do, since a site that points its own name at us has no cookie.
        if not self._token and not self._is_our_name(request.host):
            raise web.HTTPForbidden(text="without a token, the console answers only to a loopback name")
        if request.path.startswith("/api/"):
            origin = request.headers.get("Origin")
            if HEADER not in request.headers or (origin and origin.partition("://")[2] != request.host):
                raise web.HTTPForbidden(text="this request did not come from the console's own page")
            cookie = request.cookies.get(_cookie_name(request), "")
            if self._token and request.path != "/api/sign-in" and not _same(cookie, self._pass()):
                raise web.HTTPUnauthorized(text="sign in first")
        return await handler(request)

    async def sign_in(self, request: web.Request) -> web.Response:
        if not self._token or not _same((await request.read()).decode(errors="replace").strip(), self._token):
            raise web.HTTPUnauthorized(text="that is not the token")
        response, secure = web.json_response({}), request.headers.get("Origin", "").startswith("https:")
        response.set_cookie(
            _cookie_name(request), self._pass(), httponly=True, samesite="Strict", secure=secure
        )
        return response

    def _pass(self) -> str:
        """Not the token itself, since a browser sends a cookie to every port of its host."""
        return hmac.new(self._token.encode(), b"stream-svdd console", "sha256").hexdigest()

    def _is_our_name(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in ("localhost", self.host.lower()) or _is_loopback(name)
        except ValueError:
            return False


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _token(settings: Settings) -> str:
    token = settings.console_token
    if settings.console_token_file:
        token = read_secret(settings.console_token_file, "--token-file")
    if token is not None and len(token.strip()) < _LEAST_TOKEN:
        raise UserError(f"the console's token needs at least {_LEAST_TOKEN} characters")
    return (token or "").strip()


def _is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode(errors="replace"))


def _cookie_name(request: web.Request) -> str:
    """Consoles on one host must not replace each other's."""
    port = request.host.rpartition(":")[2]
    return f"stream-svdd-{port}" if port.isascii() and port.isdecimal() else "stream-svdd"
