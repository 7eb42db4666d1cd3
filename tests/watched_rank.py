"""The command as one of torchrun's ranks. Any rank but the first fails if it writes to the store or history.

Training saves after each step. With DOOMED_STEP in the environment, rank 1 is killed in that step.
"""

import math
import os
import signal
import sys
from itertools import count

from showtell.assets import saves
from showtell.models import training
from showtell.pipelines import cli


def forbid_writing(event, details):
    is_writing = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
    if is_writing or event in ("os.remove", "os.mkdir", "sqlite3.connect"):
        inside = str(details[0]).startswith(os.environ["SHOWTELL_PROJECT"])
        assert not inside or "/.locks" in str(details[0]), (event, details)


def main():
    def learn_or_die(*arguments):
        if str(next(steps)) == os.environ.get("DOOMED_STEP"):
            signal.raise_signal(signal.SIGKILL)
        learn(*arguments)

    saves.SAVE_EVERY_S, saves.MAX_SAVING_SHARE = 0, math.inf
    if os.environ["RANK"] != "0":
        steps, learn, training.learn = count(1), training.learn, learn_or_die
        sys.addaudithook(forbid_writing)
    cli.main()


if __name__ == "__main__":
    main()
