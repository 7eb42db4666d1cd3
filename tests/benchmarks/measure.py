"""The time and peak memory of a command, together with all that it starts. Linux only."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

SHOWTELL = Path(sys.executable).parent / "showtell"
LOOK_EVERY_S = 0.05


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    output: str

    @property
    def json(self):
        return json.loads(self.output)


def resident_mib(pid, parents_command=None):
    with suppress(OSError):  # the process has just ended
        command = Path(f"/proc/{pid}/cmdline").read_bytes()
        if command == parents_command:  # until it starts its program, a child shows its parent's memory
            return 0
        own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
        children = []
        for task in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                children += (task / "children").read_text().split()
        return own + sum(resident_mib(child, command) for child in children)
    return 0


def measure(*command, until=lambda: False):
    """A server is timed `until` it answers, and then stopped."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        began_s, before, peak, answered = time.perf_counter(), os.times(), 0, False
        # A background job inherits an ignored SIGINT, and Dagster then ignores SIGTERM as well.
        heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        words = list(map(str, command))
        with subprocess.Popen(words, stdout=output, stderr=log, preexec_fn=heed) as process:
            try:
                while process.poll() is None and not (answered := until()):
                    peak = max(peak, resident_mib(process.pid))
                    time.sleep(LOOK_EVERY_S)
                seconds = time.perf_counter() - began_s
            finally:
                process.terminate()
        output.seek(0)
        log.seek(0)
        if process.returncode and not answered:
            raise subprocess.CalledProcessError(process.returncode, process.args, stderr=log.read()[-2000:])
        after = os.times()
        cpu = after.children_user + after.children_system - before.children_user - before.children_system
        return Measured(seconds, cpu, peak, output.read())


def print_table(header, rows):
    """In Markdown, a row at a time."""
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        cells = (
            f"{cell:,.{0 if cell >= 100 else 1 if cell >= 10 else 2}f}" if type(cell) is float else cell
            for cell in row
        )
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
