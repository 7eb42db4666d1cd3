"""A MinIO server on loopback. conda-forge has it as minio-server."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

KEY, SECRET = "showtell-test-key", "showtell-test-secret"
START_S = 120


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def client_variables(port):
    """With keys and an endpoint the client asks no metadata service, and none of the user's files."""
    keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_SESSION_TOKEN": ""}
    files = dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], os.devnull)
    endpoints = dict.fromkeys(["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"], f"http://127.0.0.1:{port}")
    return keys | files | endpoints | {"AWS_DEFAULT_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}


@contextmanager
def s3_server(folder):
    """Yields its port."""
    port = free_port()
    variables = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "HOME": str(folder)}
    variables |= dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off")
    command = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{port}", folder / "data"]
    with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + START_S
            while not is_ready(port):
                assert server.poll() is None and time.monotonic() < deadline, "MinIO did not start"
                time.sleep(0.1)
            yield port
        finally:
            server.kill()


def is_ready(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 5) as connection:
        connection.sendall(b"GET /minio/health/cluster HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
        return b" 200 " in connection.recv(64)
    return False
