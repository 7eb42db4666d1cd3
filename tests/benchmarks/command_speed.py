"""Every command, and so every stage, on the demo. Times are from the start of the process to its end."""

import shutil
import socket
import tempfile
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from tests.benchmarks.inputs import DATA, FOLDER, making
from tests.benchmarks.measure import SHOWTELL, measure, print_table

DEMO = FOLDER / "demo"
HEADER = ["Command", "Seconds", "CPU seconds", "Peak MiB"]


def row(name, *arguments, **options):
    measured = measure(SHOWTELL, *arguments, **options)
    return f"`{name}`", measured.seconds, measured.cpu_seconds, measured.peak_mib


def demo(_):
    """Every stage, training included, from nothing."""
    shutil.rmtree(DEMO, ignore_errors=True)
    with making(DEMO) as folder:
        run = measure(SHOWTELL, "demo", folder, "--json")
    print_table(
        ["Asset", "Results", "Seconds", "Loading, s"],
        ((asset, t["computed"], t["seconds"], t["load_seconds"]) for asset, t in run.json.items()),
    )
    print_table(HEADER, [("`demo`", run.seconds, run.cpu_seconds, run.peak_mib)])


def finished_demo(options):
    if not (options.demo or DEMO.exists()):
        demo(options)
    return options.demo or DEMO


@contextmanager
def copy_of_demo(options):
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        project = shutil.copytree(finished_demo(options), Path(scratch) / "demo")
        measure(SHOWTELL, "run", "--project", project)  # which checks the copied files, once
        yield project


def server_row(project, command, *more):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]

    def answers():
        with suppress(OSError, HTTPException):
            connection = HTTPConnection("127.0.0.1", port, timeout=30)
            connection.request("GET", "/")
            return connection.getresponse().status < 400
        return False

    name, *figures = row(command, command, "--project", project, "--port", port, *more, until=answers)
    return f"{name}, until it answers", *figures


def command_rows(project):
    video, out = min((project / "videos").rglob("*.mp4")), project.parent
    lines = ["run", "run --dry-run", "run --verify", "status", "path cobe_checkpoint", "table pseudo_boxes"]
    lines += ["report grounding", "history cobe_report", "lineage cobe_report", "gc"]
    commands = {line: line.split() for line in lines} | {
        "export frames": ["export", "frames", out / "frames"],
        "export coco": ["export", "coco", out / "coco"],
        "find": ["find", "shake the chopped lemon"],
        "objects": ["objects", "sliced onion", "--sheet", out / "sheet.jpg"],
        "detect VIDEO": ["detect", video, "--out", out / "detected.mp4"],
        "score checkpoint": ["score", "checkpoint", project],
    }
    yield row("--help", "--help")
    yield from (row(name, *arguments, "--project", project) for name, arguments in commands.items())

    report = Path(measure(SHOWTELL, "path", "cobe_report", "--project", project).output.strip())
    yield row("score objects", "score", "objects", report / "truth.json", report / "predictions.json")
    if (moments := DATA / "annotations/qvhighlights").exists():
        files = moments / "highlight_val_release.jsonl", moments / "sample_val_preds.jsonl"
        yield row("score moments", "score", "moments", *files)
    yield server_row(project, "dev")
    yield server_row(project, "serve", "--no-browser")


def commands(options):
    """The commands that train nothing, on the finished demo."""
    with copy_of_demo(options) as project:
        print_table(HEADER, command_rows(project))


def experiments(options):
    """The commands that train several models."""
    with copy_of_demo(options) as project:
        lines = ["ablation", "cobe-experiments baselines"]
        print_table(HEADER, (row(line, *line.split(), "--project", project) for line in lines))
