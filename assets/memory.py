"""Says plainly that memory ran out, which torch reports as one RuntimeError among many."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from showtell.assets.errors import ShowtellError

ON_GPU = re.compile(r"CUDA (error: )?out of memory|CU\w+_ALLOC_FAILED")
ON_CPU = re.compile(r"DefaultCPUAllocator|Cannot allocate memory|std::bad_alloc")


@contextmanager
def memory_explained(remedy: str = "Free some, or choose a smaller model.") -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if ON_GPU.search(str(error)):
            raise ShowtellError(f"The GPU ran out of memory. {remedy}") from error
        if isinstance(error, MemoryError) or ON_CPU.search(str(error)):
            raise ShowtellError(f"The machine ran out of memory. {remedy}") from error
        raise
