"""Says plainly that memory ran out, which torch reports as one RuntimeError among many."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from showtell.assets.errors import ShowtellError
from showtell.models.gpu_memory import is_out_of_gpu_memory

ON_CPU = re.compile(r"DefaultCPUAllocator|Cannot allocate memory|std::bad_alloc")


@contextmanager
def memory_explained(remedy: str = "Free some, or choose a smaller model.") -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if is_out_of_gpu_memory(error):
            raise ShowtellError(f"The GPU ran out of memory. {remedy}") from error
        if isinstance(error, MemoryError) or ON_CPU.search(str(error)):
            raise ShowtellError(f"The machine ran out of memory. {remedy}") from error
        raise
