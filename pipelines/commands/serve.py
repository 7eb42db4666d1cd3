"""`showtell serve`."""

import os
import socket
import sys
from contextlib import suppress
from typing import Annotated

import typer

from showtell.assets.errors import ShowtellError
from showtell.pipelines.commands.arguments import HERE, ProjectFolder, open_project, tell

app = typer.Typer(rich_markup_mode=None)


def listen(host: str, port: int) -> socket.socket:
    if not host:  # which a socket would take for every address
        raise ShowtellError("--host is empty. Leave it out to listen on loopback.")
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, TypeError) as error:
        raise ShowtellError(
            f"Cannot listen on {host}, port {port}: {error}. See --host and --port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a short answer may wait 40 ms
    return listener


def has_desktop() -> bool:
    screen = sys.platform == "darwin" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return bool(screen) and sys.stdout.isatty()


@app.command()
def serve(
    project: ProjectFolder = HERE,
    host: Annotated[str, typer.Option(help="Where to listen. The page has no password.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8765,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A further host name to answer to.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page, where there is a desktop.")] = True,
) -> None:
    """Open a page that searches moments and objects, and shows the pseudo-labels and the reports."""
    opened = open_project(project)
    with listen(host, port) as listener, suppress(KeyboardInterrupt):
        tell("Loading the models...")
        from showtell.pipelines.search_page.app import Page
        from showtell.pipelines.search_page.server import address_of, is_shared, server_for

        page = Page(opened)
        for lack in page.searches.load():
            tell(lack)
        if is_shared(listener):
            tell(f"Warning: anyone who can reach {host} can search and download the library's videos.")
        print(address := address_of(listener), flush=True)
        tell("Ctrl-C stops the server.")
        if browser and has_desktop():
            typer.launch(address)
        server_for(page, listener, [host, *(allow_host or [])]).run([listener])
