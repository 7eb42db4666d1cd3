"""Search over videos of plain colours, each named by the narrator while it is on screen."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from showtell.assets.garbage import collect
from showtell.assets.graph import INGEST, open_experiment, stage_named, with_upstreams
from showtell.assets.grounding.stored_features import read_features
from showtell.assets.search.clips import write_clip
from showtell.assets.settings.file import flatten, save_settings
from showtell.assets.step import RunOptions
from showtell.assets.store.promoted import promoted
from showtell.assets.update import update
from showtell.assets.videos.decode import audio_samples, jpeg_frames
from showtell.assets.videos.library import ids_by_path
from showtell.assets.videos.probe import probe
from showtell.models.c3d import C3D
from showtell.models.checkpoints import pack_tensors, unpack
from showtell.models.options import C3DShape
from showtell.pipelines.api import Moment, MomentFinder, MomentSearch, Project, ShowtellError
from showtell.pipelines.automation.arrivals import ingest_is_behind
from showtell.pipelines.cli import app
from showtell.pipelines.status import standings
from tests.footage import H264, beep_times, read_time, run_ffmpeg, write_video
from tests.projects import computed, invoke, make_project, run, write_srt

COLOURS, SHOWN_S = ("red", "green", "blue", "yellow"), 4
ORDERS = list(permutations(COLOURS))
INDEXES = ("narration_index", "moment_index")


def film(path, order, narrated=True):
    path.parent.mkdir(parents=True, exist_ok=True)
    sources = "".join(f"color={colour}:s=32x32:r=4:d={SHOWN_S}[{colour}];" for colour in order)
    joined = "".join(f"[{colour}]" for colour in order)
    run_ffmpeg("-filter_complex", f"{sources}{joined}concat={len(order)}", *H264, f"file:{path}")
    if narrated:
        cues = [
            (n * SHOWN_S, (n + 1) * SHOWN_S, f"Show the {colour} card.") for n, colour in enumerate(order)
        ]
        write_srt(path.with_suffix(".srt"), *cues)
    return path


def shows(moment, order):
    return order[int((moment.start_s + moment.end_s) / 2 / SHOWN_S)]


def ingest(folder):
    """What search needs of the sensor's job, which trains nothing."""
    project, needed = Project.open(folder), with_upstreams(INDEXES)
    return computed({s.name: update(project, s, RunOptions())[1] for s in INGEST if s in needed})


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("colours")
    for number in range(10):
        film(folder / f"videos/{number}.mp4", ORDERS[2 * number])
    torch.manual_seed(0)
    weights = C3D(C3DShape(width=1)).state_dict().items()
    published = {re.sub(r"convs\.(\w+)", r"\1.conv", name): tensor for name, tensor in weights}
    torch.save(published, folder / "c3d.pth")
    settings = {
        "precision": "float32",
        "split": {"val": 0.3, "test": 0.0},
        "frames": {"jpeg_quality": 40},
        "frame_features": {"side": 28},
        "c3d": {"weights": "c3d.pth", "fps": 2.0},
        "grounding": {"min_steps": 80, "training": {"validations": 1, "learning_rate": 0.005}},
    }
    save_settings(folder, flatten(settings))
    run(folder, *INDEXES)
    return folder


@pytest.fixture
def colours(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "colours")


def test_search_keeps_up_with_arrivals_and_removals(colours):
    search = MomentSearch(Project.open(colours))
    found = search.find("show the blue card")
    assert {m.video: shows(m, ORDERS[2 * int(m.video[0])]) for m in found} == {
        f"{n}.mp4": "blue" for n in range(10)
    }
    grounder = search.snapshot.eyes.grounder

    film(colours / "videos/silent.mp4", ORDERS[-1], narrated=False)
    (colours / "videos/3.mp4").unlink()
    assert ingest(colours).items() >= dict.fromkeys(INDEXES, 1).items()
    collect(Project.open(colours), keep=1, keep_experiments=False)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda colour: search.find(f"show the {colour} card", 40), COLOURS * 2))
    assert answers[:4] == answers[4:]
    for colour, found in zip(COLOURS, answers, strict=False):
        assert shows(next(m for m in found if m.video == "silent.mp4"), ORDERS[-1]) == colour
        assert "3.mp4" not in {moment.video for moment in found}
    assert search.snapshot.eyes.grounder is grounder
    with pytest.raises(ShowtellError, match="no usable video"):
        search.find("red", video="3.mp4")


def test_only_a_promotion_embeds_the_library_anew(colours, monkeypatch):
    monkeypatch.setattr(
        "showtell.pipelines.automation.arrivals.INGEST", [s for s in with_upstreams(INDEXES) if s in INGEST]
    )
    search, before = MomentSearch(Project.open(colours)), Project.open(colours).require("moment_index").record
    search.load()
    tried = open_experiment(colours, {"grounding.min_steps": 1})
    for asset in ("grounding_checkpoint", "moment_index"):
        update(tried, stage_named(asset), RunOptions())
    paper = {"grounding.model": "paper", "grounding.network.clips": 8, "grounding.network.width": 16}
    run(colours, *INDEXES, settings=paper | {"grounding.min_steps": 1, "grounding.training.max_steps": 1})
    assert Project.open(colours).require("moment_index").record == before
    assert not ingest_is_behind(Project.open(colours))

    # The promoted checkpoint cannot read these features, so the next one replaces it.
    save_settings(colours, {"c3d.stride": 8})
    ingest(colours)
    assert "reads other c3d_features" in search.notes()[0]
    assert search.find("the red card")[0].seen == 0
    run(colours, "grounding_checkpoint")
    assert ingest_is_behind(project := Project.open(colours))
    assert standings(project)["moment_index"].why == "another checkpoint was promoted"
    assert ingest(colours) == {"moment_index": 11}
    [best] = search.find("the red card", 1, "0.mp4")
    assert search.snapshot.eyes.grounder.card["model"] == "paper"
    assert best.seen > 0 and shows(best, ORDERS[0]) == "red"


def test_while_one_index_has_another_sentence_model_the_user_is_told(colours):
    (search := MomentSearch(Project.open(colours))).load()
    encoder = search.snapshot.encoder
    for part in (encoder.model, encoder.tokenizer):
        part.save_pretrained(colours / "encoder")
    run(colours, "narration_index", settings={"search.sentence_model": "./encoder"})
    assert "another sentence model" in search.notes()[0] and search.find("the red card")[0].seen == 0
    ingest(colours)
    assert not search.notes() and search.find("the red card")[0].seen > 0


def test_narration_is_searched_with_no_checkpoint(tmp_path):
    folder = make_project(tmp_path)
    write_srt(folder / "videos/b.srt", (0, 1, "Hello there."), (1, 3, "Now we crack two eggs."))
    run(folder, "narration_index")
    [best] = MomentSearch(Project.open(folder)).find("break an egg", 1)
    assert (best.video, best.start_s, best.end_s, best.text) == ("b.mp4", 1, 3, "Now we crack two eggs.")


def test_the_command_searches_a_video_outside_and_writes_clips(finished, tmp_path):
    outside = film(tmp_path / "-new [1].mp4", ORDERS[-3], narrated=False)
    asked = ["find", "show the green card", "--top", 1, "--json", "--project", finished, "--clips", tmp_path]
    first, again = (invoke(*asked, "--video", outside) for _ in range(2))
    assert ORDERS[-3][int((first["start_s"] + first["end_s"]) / 2 / SHOWN_S)] == "green"
    assert first["video"] == str(outside) and first["clip"] != again["clip"]

    copy = shutil.copy(finished / "videos/4.mp4", tmp_path)
    shutil.copy(finished / "videos/4.srt", tmp_path)
    inside, anew = (invoke(*asked, "--video", name) for name in ("4.mp4", copy))
    for name in ("start_s", "end_s", "said", "seen"):
        assert anew[name] == pytest.approx(inside[name], abs=0.003)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([" "], "empty"),
        (["a" * 1001], "limit is 1000"),
        (["red", "--top", 0], "from 1 to"),
        (["red", "--video", "none.mp4"], "neither a file nor"),
        (["red", "--clips", "videos/clips"], "would join the library"),
        (["red", "--clips", "showtell.toml"], "names a folder"),
    ],
)
def test_the_command_refuses_bad_input(finished, monkeypatch, arguments, message):
    monkeypatch.chdir(finished)
    with pytest.raises(ShowtellError, match=message):
        invoke("find", *arguments)


def test_a_video_that_has_gone_costs_only_its_own_clip(tmp_path):
    folder = make_project(tmp_path / "project", ["a.mp4", "b.mp4"])
    run(folder, "narration_index", settings={"videos.folder": f"file://{folder}/videos"})
    with pytest.raises(ShowtellError, match="would join the library"):
        invoke("find", "leek", "--project", folder, "--clips", folder / "videos/clips")
    (folder / "videos/a.mp4").unlink()
    asked = ["find", "leek", "--json", "--project", str(folder), "--clips", str(tmp_path / "clips")]
    result = CliRunner().invoke(app, asked)
    found = {row["video"]: row.get("clip") for row in map(json.loads, result.stdout.splitlines())}
    assert found["a.mp4"] is None and probe(Path(found["b.mp4"])).duration_s > 0
    assert "a.mp4 has changed or gone" in result.stderr and "could not be cut" in str(result.exception)


def test_a_linked_video_is_the_librarys_own_and_one_without_an_index_is_refused(tmp_path):
    folder = make_project(tmp_path / "project", ["a.mp4"])
    link = folder / "videos/a.mp4"
    link.symlink_to(link.rename(tmp_path / "elsewhere.mp4"))
    run(folder, "narration_index")
    asked = ["find", "leek", "--top", 1, "--json", "--project", folder, "--video"]
    assert invoke(*asked, link)["video"] == "a.mp4"
    write_video(folder / "videos/new.mp4", seed=9)
    run(folder, "videos")
    with pytest.raises(ShowtellError, match="not indexed yet"):
        invoke(*asked, "new.mp4")


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.mkv"])
def test_a_clip_holds_the_moment(tmp_path, name):
    source = write_video(tmp_path / name, 5, audio_s=5, options=("-output_ts_offset", 3 * (name != "a.mp4")))
    clip = write_clip(source, probe(source), Moment(name, 2.5, 4.5, 1, 1, 1, "", ""), tmp_path, 1)
    info = probe(clip)
    assert list(map(read_time, jpeg_frames(clip, info)))[:2] == pytest.approx([2.5, 3.5], abs=0.11)
    assert beep_times(np.concatenate(list(audio_samples(clip, info)))) == pytest.approx([0.5, 1.5], abs=0.06)


def test_a_checkpoint_alone_computes_the_features_that_it_was_trained_on(finished, tmp_path):
    store = Project.open(finished).store
    stored = store.result_of(promoted(store, "grounding"))
    finder = MomentFinder.load(shutil.copy(f"{stored.path}/model.safetensors", tmp_path))
    video, name = finished / "videos/2.mp4", ids_by_path(store.require("videos"))["2.mp4"]
    for kind, made in zip(
        ("c3d_features", "frame_features"), finder.maker.features(video, probe(video)), strict=True
    ):
        trained_on = read_features(store.result_of(store.require(kind), name))
        assert np.array_equal(made.times_s, trained_on.times_s)
        assert np.array_equal(made.vectors, trained_on.vectors)
    watched = finder.watch(video)
    assert [shows(finder.ground(watched, f"Show the {c} card.")[0], ORDERS[4]) for c in COLOURS] == [*COLOURS]
    with pytest.raises(ShowtellError, match="Cannot read"):
        finder.ground(video.with_suffix(".srt"), "red")
    with pytest.raises(ShowtellError, match="not a showtell checkpoint"):
        MomentFinder.load(video)


def test_an_older_checkpoint_finds_its_c3d_in_the_store(colours, tmp_path):
    store = Project.open(colours).store
    folder = store.result_of(promoted(store, "grounding"))
    tensors, card = unpack(folder.read("model.safetensors"))
    del tensors["c3d.safetensors"]
    folder.write("model.safetensors", pack_tensors(tensors, card))
    assert (
        shows(MomentFinder.load(folder.path).ground(colours / "videos/0.mp4", "the red card")[0], ORDERS[0])
        == "red"
    )
    with pytest.raises(ShowtellError, match="does not carry its C3D"):
        MomentFinder.load(shutil.copy(f"{folder.path}/model.safetensors", tmp_path)).watch(
            colours / "videos/0.mp4"
        )


def test_a_checkpoint_of_ready_made_features_finds_its_moved_words(scenes, tmp_path):
    store = Project.open(scenes).store
    file = shutil.copy(f"{store.result_of(promoted(store, 'grounding')).path}/model.safetensors", tmp_path)
    finder = MomentFinder.load(file, local_models=[shutil.move(scenes / "words.txt", tmp_path / "moved.txt")])
    assert finder.grounder.card["text_model"]["name"] == str(tmp_path / "moved.txt")
    [[start_s, end_s]] = json.loads((scenes / "labels/test.json").read_text())["test0"]["timestamps"]
    best = finder.ground(finder.from_features(np.load(scenes / "features/test0.npy"), 16), "the leek")[0]
    assert start_s < (best.start_s + best.end_s) / 2 < end_s
    with pytest.raises(ShowtellError, match="ready-made features"):
        finder.watch(write_video(tmp_path / "a.mp4"))
