"""The pyramid model's time and memory against a video's length.

Run: python -m tests.benchmarks.pyramid_length
Features and weights are random, which does not change the cost. Linux only.
"""

import ctypes
import re
import time
from pathlib import Path

import numpy as np

from showtell.assets.settings.grounding import Grounding
from showtell.models.devices import Compute
from showtell.models.grounding.pyramid.grounder import PyramidGrounder
from showtell.models.grounding.timeline import Features, Timeline

ROWS_PER_SECOND, WIDTH, LEVELS, QUERIES = 2, 384, 6, 20
SENTENCE = "someone is peeling an onion"


def megabytes(name):
    return int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def cpu_ms(grounder, timeline, queries):
    times = []
    for _ in range(3):
        began_s = time.process_time()
        grounder.ground(timeline, [SENTENCE] * queries)
        times.append(1000 * (time.process_time() - began_s))
    return min(times)


def main():
    settings = Grounding()
    options = settings.pyramid.model_dump() | {"step_s": 1 / ROWS_PER_SECOND, "levels": LEVELS}
    card = {"options": options, "text_model": {"name": settings.text_model}, "video_width": WIDTH}
    grounder = PyramidGrounder(card, Compute())
    for minutes in (1, 20, 60, 180):
        times_s = (np.arange(minutes * 60 * ROWS_PER_SECOND) + 0.5) / ROWS_PER_SECOND
        timeline = Timeline([Features(times_s, np.random.rand(len(times_s), WIDTH))], minutes * 60)
        grounder.encoder.encode([SENTENCE])
        ctypes.CDLL("libc.so.6").malloc_trim(0)  # or freed memory would hide some of the need
        Path("/proc/self/clear_refs").write_text("5")  # resets this process's peak
        before = megabytes("VmRSS")
        once = cpu_ms(grounder, timeline, 0)
        each = (cpu_ms(grounder, timeline, QUERIES) - once) / QUERIES
        extra = megabytes("VmHWM") - before
        print(f"{minutes} min: {once:.0f} ms to encode, {each:.1f} ms a query, {extra:.0f} MB more at most")


if __name__ == "__main__":
    main()
