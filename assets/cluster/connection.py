import importlib.util
import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from showtell.assets.errors import ShowtellError

CONNECT_S = 10
START = "Start one as docs/scaling.md says, or set RAY_ADDRESS to its host:port."


def require_ray() -> None:
    if not importlib.util.find_spec("ray"):
        raise ShowtellError(
            "engine is ray, and Ray is not installed. Install showtell's `ray` extra "
            '(pip install ".[ray]" in its folder), or set engine to local.'
        )


def require_answer(address: str) -> None:
    """Ray itself would go on trying for many minutes."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), CONNECT_S).close()
    except (OSError, ValueError) as error:
        raise ShowtellError(f"No Ray cluster answers at {address} (RAY_ADDRESS): {error}. {START}") from error


@contextmanager
def connected() -> Iterator[None]:
    """Never starts a cluster: that opens ports and asks outside addresses, which is for the user to allow."""
    require_ray()
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    if ray.is_initialized():  # by a program that calls showtell
        yield
        return
    if (address := os.environ.get("RAY_ADDRESS") or "auto") != "auto":
        require_answer(address)
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ray.exceptions.RayError, RuntimeError) as error:  # a wrong token, or another version of Ray
        raise ShowtellError(f"Cannot join the Ray cluster: {error}") from error
    except ConnectionError as error:
        raise ShowtellError(f"engine is ray, and no Ray cluster was found. {START}") from error
    finally:
        if (
            threading.current_thread() is threading.main_thread()
        ):  # Ray's would exit without a word to Dagster
            signal.signal(signal.SIGTERM, on_sigterm)
    try:
        yield
    finally:
        ray.shutdown()
