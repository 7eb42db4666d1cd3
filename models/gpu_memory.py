"""torch has a kind of error for its own allocator alone. CUDA, cuBLAS and cuDNN raise plain RuntimeErrors."""

import re

NO_ROOM = re.compile(r"CUDA (error: )?out of memory|CU\w+_ALLOC(ATION)?_FAILED")


def is_out_of_gpu_memory(error: BaseException) -> bool:
    return bool(NO_ROOM.search(str(error)))
