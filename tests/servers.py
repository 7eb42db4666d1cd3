"""Commands that listen on loopback, started for the length of a test."""

import os
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress

PATIENCE_S = 300


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.3)
    return found


def get(url):
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read()


@contextmanager
def serving(command, cwd=None):
    """Adds a free `--port` to the command, and gives its address once it listens."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = subprocess.Popen([*command, "--port", str(port)], cwd=cwd, start_new_session=True)

    def listens():
        assert server.poll() is None, command
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(listens)
        yield f"http://127.0.0.1:{port}"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
