"""The index, the search and the two commands, with a checkpoint whose answers can be worked out."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from showtell.assets.errors import ShowtellError
from showtell.assets.objects import search as searching
from showtell.assets.objects.rows import object_rows, query_row, vector_in
from showtell.assets.objects.search import NoObjects, ObjectSearch, Shown, spread_out
from showtell.assets.objects.stage import object_index
from showtell.assets.project import Project
from showtell.assets.search import segments
from showtell.assets.settings.file import save_settings
from showtell.assets.step import RunOptions
from showtell.assets.update import update
from showtell.assets.videos.decode import audio_samples
from showtell.assets.videos.probe import probe
from showtell.models.cobe import retrieval
from showtell.pipelines.cli import app
from tests.checkpoints import add_checkpoint, untrained_cobe
from tests.footage import beep_times, draw, write_video
from tests.projects import invoke, run


def ingest(folder):
    run(folder, "frames", settings={"precision": "float32"})
    return update(Project.open(folder), object_index, RunOptions())[1].computed


def searcher(folder):
    return ObjectSearch(Project.open(folder))


def lines(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    for seed, name in enumerate(["a.mp4", "b <i>.mp4", "more/c.mp4"]):
        write_video(folder / "videos" / name, seed=seed, audio_s=3 * (not seed))
    run(folder, "frames")
    add_checkpoint(folder, untrained_cobe(folder))
    assert ingest(folder) == 3
    return folder


@pytest.fixture
def library(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHOWTELL_PROJECT", str(tmp_path / "library"))
    return shutil.copytree(finished, tmp_path / "library")


def test_stored_rows_give_the_scores_of_retrieval_to_far_better_than_float16():
    rng = np.random.default_rng(0)
    known, vectors = (rng.normal(size=(count, 16)).astype(np.float32) for count in (9, 50))
    rows = object_rows(vectors, known).astype(np.float16).astype(np.float32)
    words, entropy = retrieval.as_words(vectors[0], known)
    for scores, hits in (
        (rows @ query_row(known[0], True), retrieval.text_to_objects(known[0], vector_in(rows), known, 50)),
        (
            rows @ query_row(words, False) + entropy,
            retrieval.similar_objects(vectors[0], vector_in(rows), known, 50),
        ),
    ):
        assert scores[[hit.row for hit in hits]] == pytest.approx([hit.score for hit in hits], abs=2e-5)


@pytest.mark.parametrize("loose_videos", [2, 64])
def test_search_agrees_with_the_model_on_the_frames(library, monkeypatch, loose_videos):
    monkeypatch.setattr(segments, "LOOSE_VIDEOS", loose_videos)
    write_video(library / "videos/d.mp4", seed=3)
    ingest(library)
    indexed = searcher(library).current()
    assert len(indexed.index.parts) == (1 if loose_videos == 2 else 4)
    found, finder = indexed.find("raw tomatoes"), indexed.finder
    assert sorted(each.video for each in found) == ["a.mp4", "b <i>.mp4", "d.mp4", "more/c.mp4"]  # no flood
    for each in found:
        frame, box = indexed.show(each.id)
        [seen] = [one for one in finder.detect(frame, min_score=0) if one.box == box == each.box]
        objects = finder.objects(frame, finder.known, 0)
        own = objects.vectors[[np.abs(objects.corners - box).max(1).argmin()]]
        [hit] = retrieval.text_to_objects(finder.known[3], own, finder.known)
        assert each.score == pytest.approx(np.exp(hit.score), rel=0.02)
        assert indexed.describe(each.id) == each.labels and each.labels[0].noun == seen.labels[0].noun
        assert indexed.find("raw tomatoes", video=each.video) == [each]
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)


def test_examples_and_analogies_leave_out_the_objects_that_they_name(library):
    indexed = searcher(library).current()
    first, second, third = indexed.find("egg")
    assert {each.video for each in indexed.like(first.id)} == {second.video, third.video}
    [found] = indexed.analogy(first.id, second.id, second.id)
    assert found in indexed.like(first.id)  # what is taken off and added again changes nothing
    assert indexed.analogy(second.id, second.id, first.id) == [found]
    assert indexed.like(Shown(indexed.show(first.id)[0]))[0].score > 0.9
    for bad in ("egg", "0" * 12 + "-0", first.id + "99"):
        with pytest.raises(ShowtellError, match="No object has the id"):
            indexed.like(bad)
    with pytest.raises(ShowtellError, match="not an indexed video"):
        indexed.find("egg", video="z.mp4")


def test_one_video_cannot_crowd_the_others_out(library, monkeypatch):
    monkeypatch.setattr(searching, "SHORTLIST", 1)
    assert len(searcher(library).current().find("egg", top=3)) == 3
    rows = [
        {"video": v, "start_s": a, "end_s": b} for v, a, b in [(0, 0, 9), (0, 12, 13), (1, 0, 9), (0, 14, 15)]
    ]
    assert spread_out(rows, 9, [], 5) == [rows[0], rows[2], rows[3]] and spread_out(rows, 1, rows[:1], 5) == [
        rows[2]
    ]


def test_arrivals_are_indexed_alone_and_only_promotion_indexes_all_anew(library):
    search = searcher(library)
    before = search.current()
    [old] = before.find("egg", 1)
    write_video(library / "videos/d.mp4", seed=3)
    (library / "videos/a.mp4").rename(library / "videos/renamed.mp4")
    (library / "videos/more/c.mp4").unlink()
    add_checkpoint(library, untrained_cobe(library, seed=1), promote=False)
    assert ingest(library) == 1
    with ThreadPoolExecutor(4) as threads:
        answers = set(threads.map(lambda _: tuple(search.current().find("egg")), range(12)))
    assert len(answers) == 1 and {each.video for each in answers.pop()} == {
        "renamed.mp4",
        "b <i>.mp4",
        "d.mp4",
    }
    assert search.current().finder is before.finder

    add_checkpoint(library, untrained_cobe(library, seed=2))
    assert searcher(library).current().finder.known == pytest.approx(before.finder.known)  # as the index is
    assert ingest(library) == 3 and search.current().finder is not before.finder
    with pytest.raises(ShowtellError, match="search again"):
        search.current().describe(old.id)


def test_a_removed_or_renamed_video_is_so_before_the_index_follows(library):
    search = searcher(library)
    [gone] = search.current().find("egg", video="more/c.mp4")
    (library / "videos/a.mp4").rename(library / "videos/renamed.mp4")
    (library / "videos/more/c.mp4").unlink()
    run(library, "videos")
    indexed = search.current()
    assert {each.video for each in indexed.find("egg")} == {"renamed.mp4", "b <i>.mp4"}
    assert len(indexed.find("egg", video="renamed.mp4")) == 1
    with pytest.raises(ShowtellError, match="search again"):
        indexed.like(gone.id)
    # A server would otherwise keep the manifest of every state that it ever searched.
    assert not any("manifest" in vars(state) for state in search.project.store.opened.values())


def test_without_a_checkpoint_nothing_is_done_and_the_commands_say_why(tmp_path):
    video = write_video(tmp_path / "videos/a.mp4", 1)
    run(tmp_path, "frames")
    add_checkpoint(tmp_path, None, promote=False, message="Too little data.")
    assert ingest(tmp_path) == 0
    for command in (["objects", "egg"], ["detect", video]):
        with pytest.raises(ShowtellError, match=r"no promoted COBE checkpoint\. Too little data"):
            invoke(*command, "--project", tmp_path)
    add_checkpoint(tmp_path, untrained_cobe(tmp_path, tuples=[]), tuples=0)
    assert ingest(tmp_path) == 0
    with pytest.raises(NoObjects, match="min_tuple_boxes"):
        searcher(tmp_path).current()
    save_settings(tmp_path, {"search.objects": False})
    with pytest.raises(NoObjects, match="is off"):
        searcher(tmp_path).current()


def test_the_objects_command(library, tmp_path):
    first, second, third = lines("objects", "raw egg")
    assert first["labels"][0].keys() == {"noun", "context", "score"} and first["start_s"] <= first["time_s"]
    assert lines("objects", "--describe", first["id"], "--top", 3) == first["labels"]
    Image.fromarray(draw(0)).save("my@pic.png")
    analogy = ["--like", first["id"], "--minus", "my@pic.png@0,0,40,40.5", "--plus", "my@pic.png"]
    table = invoke("objects", *analogy, "--sheet", "sheet.jpg")
    assert second["video"] in table and third["video"] in table and Image.open("sheet.jpg").height > 500
    for arguments, cause in [
        (["egg", "--sheet", "sheet.jpg"], "never replaced"),
        (["egg", "--like", first["id"]], "one of"),
        (analogy[:4], "all of"),
        (["--like", "egg"], "neither"),
        (["--like", "my@pic.png@500,0,600,9"], "covers nothing"),
        (["egg", "--top", 999], "1 to"),
    ]:
        with pytest.raises(ShowtellError, match=cause):
            invoke("objects", *arguments)


def test_detect_draws_on_a_picture_and_replaces_no_file(library, tmp_path):
    Image.fromarray(draw(0)).save(source := tmp_path / "-a.png")
    found, before = lines("detect", source), source.read_bytes()
    assert found and found[0].keys() == {"box", "score", "labels"} and not list(tmp_path.glob("*.jpg"))
    assert lines("detect", source, "--min-score", 1, "--tuple", "leek") == []
    for _ in range(2):
        assert found[0]["labels"][0]["noun"] in invoke("detect", source)
    drawn = np.asarray(Image.open("-a-detected-2.jpg"), int)
    assert drawn.shape == (480, 640, 3) and (np.abs(drawn - [255, 157, 46]).sum(2) < 30).mean() > 0.003
    (tmp_path / "link.png").symlink_to(source)
    for out, cause in {
        source: "never replaced",
        "link.png": "never replaced",
        "a.mp4": "must end in",
    }.items():
        with pytest.raises(ShowtellError, match=cause):
            invoke("detect", source, "--out", out)
    assert source.read_bytes() == before
    with pytest.raises(ShowtellError, match="neither a picture nor"):
        invoke("detect", library / "showtell.toml")


def test_detect_writes_a_video_with_its_sound_outside_the_library(library, tmp_path, monkeypatch):
    source, out = library / "videos/a.mp4", tmp_path / "new/-o: 1%d.mp4"
    found = lines("detect", source, "--fps", 2, "--out", out)
    assert sorted({row["time_s"] for row in found}) == [0, 0.5, 1, 1.5, 2, 2.5]
    info = probe(out)
    assert (info.width, info.height) == (640, 480) and info.duration_s == pytest.approx(3, abs=0.1)
    assert beep_times(np.concatenate(list(audio_samples(out, info)))) == pytest.approx([0, 1, 2], abs=0.05)
    with pytest.raises(ShowtellError, match="names no object"):
        invoke("detect", source, "--tuple", "?", "--out", "failed.mp4")
    assert not (tmp_path / "failed.mp4").exists()
    monkeypatch.chdir(library / "videos")
    with pytest.raises(ShowtellError, match="would join"):
        invoke("detect", "a.mp4")
