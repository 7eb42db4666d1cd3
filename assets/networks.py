"""One copy of a stage's network, for all the videos that are worked on at once."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

from showtell.assets.step import Step


def loaded_once[Model](step: Step, load: Callable[[], Model]) -> Callable[[], Model]:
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
