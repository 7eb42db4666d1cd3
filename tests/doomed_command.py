"""Runs the installed command, and kills its whole process group as it is about to write a chosen file.

    python doomed_command.py PATTERN N ARGUMENT...

The file is the Nth whose path matches PATTERN. Training saves after each step.
"""

import math
import os
import re
import runpy
import signal
import sys
from pathlib import Path


def main(pattern, nth, *arguments):
    written = []

    def watch(event, details):
        if event == "open" and details[2] & os.O_WRONLY and re.search(pattern, str(details[0])):
            written.append(details[0])
            if len(written) == int(nth):
                os.killpg(os.getpid(), signal.SIGKILL)

    os.setsid()
    if "saves" in pattern:  # not otherwise, since it loads torch
        from showtell.assets import saves

        saves.SAVE_EVERY_S, saves.MAX_SAVING_SHARE = 0, math.inf
    sys.addaudithook(watch)
    sys.argv = [str(Path(sys.executable).parent / "showtell"), *arguments]
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main(*sys.argv[1:])
