"""Lets a piece of work finish before Ctrl-C or a request to terminate takes effect."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def stops_postponed() -> Iterator[list[int]]:
    """Gives the signals received so far. The first acts when the block ends; a second Ctrl-C acts at once."""
    received: list[int] = []
    # Only the main thread may set handlers. None stands for one that Python could not put back.
    numbers = STOPS if threading.current_thread() is threading.main_thread() else ()
    usual = {n: handler for n in numbers if (handler := signal.getsignal(n)) not in (None, signal.SIG_IGN)}

    def release() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)
        if received:
            first = received[0]
            received.clear()
            signal.raise_signal(first)

    def note(number: int, _: object) -> None:
        received.append(number)
        if received.count(signal.SIGINT) > 1:
            release()

    try:
        for number in usual:
            signal.signal(number, note)
        yield received
    finally:
        release()
