"""Times the search page's queries through HTTP, from a second process, with the models loaded.

Run: python -m tests.benchmarks.page_speed PROJECT

PROJECT may be the demo, or the folder that find_speed or object_speed has filled.
"""

import argparse
import json
import signal
import subprocess
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import numpy as np

from showtell.pipelines.demo.script import ACTIONS, NOUNS, STATES


def measure(connection, name, paths):
    """Gives the answers, which is none if the project lacks what they need."""
    answers, times_ms = [], []
    for path in paths:
        began_s = time.perf_counter()
        connection.request("GET", path)
        answers.append((response := connection.getresponse()).read())
        times_ms.append(1000 * (time.perf_counter() - began_s))
        if response.status != 200:
            print(f"{name}: {answers[-1].decode()}")
            return []
    if times_ms:
        print(
            f"{name}: median {np.median(times_ms):.1f} ms, longest {max(times_ms):.1f} ms of {len(times_ms)}"
        )
    return answers


def measure_all(address):
    connection = HTTPConnection(urlsplit(address).netloc)

    def search(name, view, queries):
        answers = measure(connection, name, [f"/api/{view}?top=10&{urlencode(query)}" for query in queries])
        return [row for answer in answers for row in json.loads(answer)["results"][:1]]

    moments = search(
        "Moments", "moments", [{"q": f"{verb} the {noun}"} for verb in ACTIONS for noun in NOUNS]
    )
    found = search("Objects", "objects", [{"q": f"{state} {noun}"} for state in STATES for noun in NOUNS])
    ids = [row["id"] for row in found]
    triples = zip(ids, ids[1:], ids[2:], strict=False)
    search("Analogies", "objects", [{"like": a, "minus": b, "plus": c} for a, b, c in triples])
    search("Pseudo-labels", "labels", [{"page": page} for page in range(1, 6)])
    pictures = [f"/thumbnails/{row['video_id']}?time_s={row['start_s']:.0f}" for row in moments]
    measure(connection, "Thumbnails", pictures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    options = ["--project", parser.parse_args().project, "--port", "0", "--no-browser"]
    command, began_s = [Path(sys.executable).parent / "showtell", "serve", *options], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            print(f"Ready after {time.perf_counter() - began_s:.1f} s")
            measure_all(address)
        finally:
            server.send_signal(signal.SIGINT)


if __name__ == "__main__":
    main()
