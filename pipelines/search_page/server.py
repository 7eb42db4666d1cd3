"""Serves the page on a socket that is already listening."""

import socket
from collections.abc import Collection
from ipaddress import ip_address

import uvicorn

from showtell.pipelines.search_page.app import Page, create_app


class Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Hangs up first, since a paused player never finishes its request."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)


def is_shared(listener: socket.socket) -> bool:
    return not ip_address(listener.getsockname()[0]).is_loopback


def address_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    host = "localhost" if ip_address(host).is_unspecified else f"[{host}]" if ":" in host else host
    return f"http://{host}:{port}/"


def server_for(page: Page, listener: socket.socket, names: Collection[str] = ()) -> Server:
    app = create_app(page, names, is_shared(listener))
    return Server(uvicorn.Config(app, ws="none", lifespan="off", log_level="warning"))
