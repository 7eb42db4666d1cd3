"""Keeps web sites from reading the library through the user's browser."""

from collections.abc import Collection
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HEADERS = {
    # Trusted types make the browser itself refuse any text that a script would insert as HTML.
    "Content-Security-Policy": "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


class Guard:
    """`names` are the host names to answer to besides localhost. `shared` is for a server beyond loopback."""

    def __init__(self, app: ASGIApp, names: Collection[str], shared: bool) -> None:
        self.app, self.names, self.shared = app, {"localhost", *map(str.lower, names)}, shared

    def is_own(self, host: str) -> bool:
        """A site can point a name of its own at this machine, but it cannot pass for an address."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self.names or ip_address(name).is_loopback or self.shared
        except ValueError:
            return False

    def refusal(self, headers: Headers) -> str | None:
        if not self.is_own(headers.get("host", "")):
            return "showtell does not answer to this host name. Start it with --allow-host NAME."
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if foreign and headers.get("sec-fetch-dest") != "document":
            return "Another site may link to this page, but not load it."
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self.refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        answer = PlainTextResponse(refusal, 403) if refusal else self.app
        await answer(scope, receive, send_with_headers)
