"""What the stages that run a network over each video have in common."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from showtell.assets.step import Step

Model = TypeVar("Model")

VIDEOS_AT_ONCE = os.cpu_count() or 1  # each is read and written by a thread, which mostly waits


def loaded_once(step: Step, load: Callable[[], Model]) -> Callable[[], Model]:
    """The first thread that needs the model loads it. The others wait, and share it or its failure."""
    model, lock = Future[Model](), threading.Lock()

    def get() -> Model:
        with lock:
            if not model.done():
                try:
                    with step.loading():
                        model.set_result(load())
                except Exception as error:
                    model.set_exception(error)
        return model.result()

    return get
