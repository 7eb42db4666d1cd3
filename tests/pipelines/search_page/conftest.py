"""A small library with awkward names and formats, and the real server on loopback."""

import shutil
import threading
from contextlib import contextmanager

import pytest

from showtell.assets.narration_matches import match
from showtell.assets.objects.stage import object_index
from showtell.assets.project import Project
from showtell.assets.pseudo_boxes import select
from showtell.assets.report_summary import PAGE
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import RunOptions
from showtell.assets.update import update
from showtell.pipelines.commands.serve import listen
from showtell.pipelines.search_page.app import Page
from showtell.pipelines.search_page.server import address_of, server_for
from tests.checkpoints import add_checkpoint, stand_in, untrained_cobe
from tests.footage import write_video
from tests.projects import run, write_srt
from tests.servers import PATIENCE_S

HOSTILE = '<img src=x onerror=alert(1)> & "q" #%41.mp4'
VIDEOS = {  # what is said from 6 to 8 s, and how the file is written
    HOSTILE: ("Slice the leek &lt;script&gt;alert(2)&lt;/script&gt; thinly.", {"audio_s": 10}),
    "more/a.webm": ("Crack the eggs into a bowl.", {}),
    "b.avi": ("Pour some milk.", {"codec": ("-c:v", "mpeg4", "-q:v", "2")}),
    "c.mpg": ("Light the stove.", {"codec": ("-c:v", "mpeg2video", "-q:v", "2"), "fps": 25}),
    "d.mp4": ("Wash your hands.", {"codec": ("-c:v", "libx265", "-pix_fmt", "yuv420p"), "audio_s": 10}),
    "late.mp4": ("Knead the dough.", {"options": ("-output_ts_offset", "4")}),
}


def add_pseudo_boxes(folder):
    """In each video, a leek at each of five seconds, and once a class with an awkward name."""
    sentence = {"sentence": ["the", "<b>", "leek", "again"], "first": 2, "last": 2}
    matches = [sentence | {"label": label} for label in ("leek", "<i>pan")]
    box = {"score": 0.9, "box": [0, 48, 64, 96]}  # the red quarter
    boxes = [box | {"time_s": second, "label": "leek", "match": 0} for second in range(2, 7)]
    boxes.append(box | {"time_s": 7, "label": "<i>pan", "match": 1})

    def writing(rows, schema, facts):
        def work(video, result):
            return {"boxes": result.write_rows(rows, schema)} | facts

        return lambda step: Outcome(step.refresh(step.keys_after("videos"), work), lambda _: Summary())

    stand_in(folder, "narration_matches", writing(matches, match.SCHEMA, {}), ("videos",))
    facts = {"classes": select.count_classes(boxes, matches)}
    stand_in(folder, "pseudo_boxes", writing(boxes, select.SCHEMA, facts), ("videos", "narration_matches"))


def add_report(folder):
    def work(result):
        result.write(PAGE, b"<!doctype html><title>COBE report</title>")
        return {}

    stand_in(folder, "cobe_report", lambda step: step.refresh_whole(step.key(), work, lambda *_: Summary()))


@pytest.fixture(scope="session")
def serving():
    @contextmanager
    def serve(folder, names=()):
        """Gives the address, without its last slash."""
        with listen("127.0.0.1", 0) as listener:
            server = server_for(Page(Project.open(folder)), listener, names)
            (thread := threading.Thread(target=server.run, args=([listener],), daemon=True)).start()
            try:
                yield address_of(listener).removesuffix("/")
            finally:
                server.should_exit = True
                thread.join(PATIENCE_S)
                assert not thread.is_alive()

    return serve


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    for seed, (name, (said, how)) in enumerate(VIDEOS.items()):
        video = write_video(folder / "videos" / name, 10, seed=seed, **how)
        write_srt(video.with_suffix(".srt"), (6, 8, said))
    run(folder, "frames", "narration_index", settings={"narration.asr": "off", "precision": "float32"})
    add_checkpoint(folder, untrained_cobe(folder))
    update(Project.open(folder), object_index, RunOptions())
    add_pseudo_boxes(folder)
    add_report(folder)
    return folder


@pytest.fixture(scope="session")
def site(library, serving):
    with serving(library, ["Kitchen.example"]) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("THE SEARCH PAGE IS UNTESTED IN A BROWSER: there is no chromium on PATH")
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright drives the browser")
    quiet = [
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=quiet)
