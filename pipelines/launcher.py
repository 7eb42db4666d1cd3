"""Runs a command as one of the processes that PyTorch's launcher, torchrun, has started."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress

from showtell.assets.errors import ShowtellError


@contextmanager
def first_rank_only() -> Iterator[None]:
    """Other ranks never enter the block. They help with its trainings, and exit when it ends."""
    # Not by WORLD_SIZE alone, which schedulers also set for commands that are run just once.
    if "TORCHELASTIC_RUN_ID" not in os.environ or os.environ.get("WORLD_SIZE", "1") == "1":
        yield
        return

    from showtell.assets.crew import Crew, follow

    crew = Crew.current = Crew()
    if rank := crew.ranks.rank:
        try:
            with redirect_stdout(sys.stderr):  # some libraries print
                follow(crew)
        except (ShowtellError, OSError) as error:
            raise ShowtellError(f"rank {rank}: {error}") from error
        except KeyboardInterrupt:
            sys.exit(130)
        crew.disband()
        sys.exit()
    try:
        yield
    finally:
        if not crew.is_at_work:  # or else they learn of the failure as this process ends
            with suppress(ConnectionError):  # it would hide the command's own error
                crew.pass_on(None)
            crew.disband()
