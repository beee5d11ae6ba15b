"""Who may ask: only someone with the token, and never a page of another site."""

import re
import socket
from dataclasses import dataclass
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import quote, unquote, urlsplit

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response

LONGEST_URL = 32 << 10
WRONG_HOST = "This Host is not served. In nginx, leave `proxy_set_header Host` out of this location."
COOKIE_LIFETIME = 400 * 86400  # the longest that browsers allow. It is of use only while the server keeps its token
NO_TOKEN = "This dashboard needs its token. Open the URL that `logkin serve` printed, with its ?token=…"


@dataclass(frozen=True)
class Guard:
    token: str
    host: str  # as the user named it
    port: int
    is_local: bool

    def _cookie(self, request: Request) -> str:
        """The cookie's name. A browser shares cookies between ports, so it has the port that the browser asked for.

        Through a tunnel, that is not the server's own.
        """
        asked = re.search(r":([0-9]+)$", request.headers.get("host", ""))
        return f"logkin-{asked[1] if asked else self.port}"

    def refusal(self, request: Request, *, is_page: bool) -> Response | None:
        headers = request.headers
        if len(request.scope["raw_path"]) + len(request.scope["query_string"]) > LONGEST_URL:
            return PlainTextResponse("The URL is too long.", 414)
        if headers.get("content-length", "0") != "0" or "transfer-encoding" in headers:
            return PlainTextResponse("A request takes no body.", 413)
        if not self._is_own(host := headers.get("host", "")):
            return PlainTextResponse(WRONG_HOST, 403)
        # Any site may link to the page. Only the page itself may ask for figures.
        is_link = is_page and headers.get("sec-fetch-dest", "document") == "document"
        is_foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none") and not is_link
        if is_foreign or headers.get("origin", f"//{host}").partition("//")[2] != host:
            return PlainTextResponse("Other sites may not read this.", 403)
        if not self._has_token(request):
            return PlainTextResponse(NO_TOKEN, 401, {"WWW-Authenticate": "Bearer"})
        return None

    def welcome(self, request: Request) -> Response:
        """Moves the token from the address bar into a cookie. That gets the path at which the browser sees the page."""
        response = RedirectResponse("./", 303)
        is_secure = request.headers.get("x-forwarded-proto") == "https"
        name, value = self._cookie(request), quote(self.token, safe="")
        response.set_cookie(name, value, max_age=COOKIE_LIFETIME, path=None, secure=is_secure, httponly=True)
        return response

    def _has_token(self, request: Request) -> bool:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        offered = [
            bearer.strip().encode("latin-1") if scheme.lower() == "bearer" else b"",
            unquote(request.cookies.get(self._cookie(request), "")).encode(),
            request.query_params.get("token", "").encode(),
        ]
        return any(compare_digest(one, self.token.encode()) for one in offered)

    def _is_own(self, host: str) -> bool:
        """A stranger's name can be pointed at this machine. The port is left open, for tunnels."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name in ("localhost", self.host.lower()) or (not self.is_local and name == socket.gethostname().lower()):
                return "@" not in host
            return (ip_address(name).is_loopback or not self.is_local) and "@" not in host
        except ValueError:
            return False
