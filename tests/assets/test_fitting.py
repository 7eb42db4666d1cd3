import hashlib
import json
import shutil

import pytest

from showtell.assets.c3d_weights import obtain
from showtell.assets.errors import ShowtellError
from showtell.assets.graph import stage_named
from showtell.assets.project import Project
from showtell.assets.step import RunOptions
from showtell.assets.store.promoted import promoted
from showtell.assets.update import update
from showtell.models.checkpoints import pack_tensors, unpack
from showtell.models.grounding.loading import C3D_FILE
from tests.models.test_c3d import save_mmaction2
from tests.projects import computed, make_project, record, rows, run, splits, write_srt


def stored(project, asset, name):
    return (Project.open(project).store.root / record(project, asset).location).read(name)


def test_a_new_learning_rate_only_retrains_and_going_back_only_scores(demo):
    rate = Project.open(demo).settings.grounding.training.learning_rate

    def work_at(rate):
        best = promoted(Project.open(demo).store, "grounding").record.version
        work = computed(run(demo, settings={"grounding.training.learning_rate": rate}))
        if promoted(Project.open(demo).store, "grounding").record.version != best:
            work.pop("moment_index", None)  # search follows a promotion
        return work

    assert work_at(0.0123) == {"grounding_checkpoint": 1, "grounding_report": 1}
    assert work_at(rate) == {"grounding_report": 1}


def test_the_test_truth_has_no_part_in_the_checkpoint(demo):
    path = demo / "truth/moments/test.json"
    path.write_text(path.read_text().replace("shake", "wobble"))
    assert computed(run(demo, "grounding_report")).keys() == {"grounding_shards", "grounding_report"}


def test_training_reads_the_shards_alone_and_repeats_exactly(demo):
    assets = ("grounding_checkpoint", "cobe_checkpoint")
    run(demo, *assets, settings={"device": "cpu"})

    def trained(asset):
        tensors, card = unpack(stored(demo, asset, "model.safetensors"))
        tensors.pop(C3D_FILE, None)  # a copy, carried along for use outside the project
        return pack_tensors(tensors, card)

    weights = list(map(trained, assets))
    for folder in ("videos", "store/results"):
        shutil.rmtree(demo / folder)
    for asset in assets:
        assert update(Project.open(demo), stage_named(asset), RunOptions())[1].computed == 1
    assert list(map(trained, assets)) == weights


def test_too_little_data_is_a_message_in_the_report(demo):
    run(demo, settings={"cobe.min_boxes": 5000, "grounding.min_queries": 5000})
    for model in ("grounding", "cobe"):
        report = json.loads(stored(demo, f"{model}_report", "report.json"))
        assert report["test"] == {} and report["message"].startswith("Too little data")


def test_c3d_is_not_fitted_on_val_or_test_videos(demo):
    (demo / "own.csv").write_text(
        "video,start,end,sentence\n" + "".join(f"{v},0,3,stir\n" for v in splits(demo))
    )
    run(demo, "c3d_weights", settings={"c3d.clips": "own.csv", "c3d.videos": ""})
    metadata = record(demo, "c3d_weights").metadata
    assert (metadata["videos"], metadata["held-out videos"]) == (6, 3)


def test_the_detector_is_not_fitted_on_a_test_video_even_one_that_has_left(demo):
    (demo / "videos/recipe_000.mp4").unlink()
    boxes = demo / "labelled/boxes.csv"
    boxes.write_text(boxes.read_text().replace("P01_01", "recipe_000"))
    run(demo, "epic_detector", settings={"epic.training.max_steps": 1})
    assert record(demo, "epic_detector").metadata["pictures of held-out videos"] == 16


def test_videos_that_were_fitted_on_can_only_join_train(demo):
    shutil.copytree(demo / "labelled/videos", demo / "videos/labelled")
    run(demo, "videos", settings={"split.val": 0.9})
    assert {split for video, split in splits(demo).items() if video.startswith("labelled")} == {"train"}


def test_sports1m_is_downloaded_checked_and_used(project, monkeypatch):
    published = project / "c3d.pth"
    save_mmaction2(published)
    monkeypatch.setattr(obtain, "SPORTS1M_URL", published.as_uri())
    with pytest.raises(ShowtellError, match="invalid hash"):
        run(project, "c3d_weights", settings={"c3d.weights": "sports1m"})
    monkeypatch.setattr(obtain, "SPORTS1M_SHA256", hashlib.sha256(published.read_bytes()).hexdigest())
    run(project, "c3d_features")
    clips = [(row["start_s"], row["end_s"]) for row in rows(project, "c3d_features")[:6]]
    assert clips == [(n * 16 / 30, min(3, (n + 1) * 16 / 30)) for n in range(6)]


def test_a_file_that_is_not_c3d_weights_is_named(project):
    (project / "c3d.pth").write_text("<html>Not found</html>")
    with pytest.raises(ShowtellError, match=r"c3d\.pth"):
        run(project, "c3d_weights", settings={"c3d.weights": "c3d.pth"})


def test_a_trial_run_neither_claims_the_other_videos_nor_pins_its_c3d(tmp_path):
    project = make_project(tmp_path, [f"{name}.mp4" for name in "abcde"])
    (project / "clips.csv").write_text(
        "video,start,end,sentence\n" + "".join(f"{v},0,3,stir\n" for v in "abcde")
    )
    narrow = {"c3d.width": 1, "c3d.side": 32, "c3d.training.max_steps": 1}
    run(project, "c3d_weights", settings={"c3d.weights": "train", "c3d.clips": "clips.csv"} | narrow, limit=1)
    assert record(project, "c3d_weights").metadata["videos"] == 1
    run(project, "c3d_weights")
    assert set(splits(project).values()) == {"train", "val", "test"}
    assert record(project, "c3d_weights").metadata["videos"] == 3


def test_a_project_with_a_local_text_model_can_move(demo):
    (demo / "words.txt").write_text("shake 1 0\ntoss 0 1\n")
    run(demo, "grounding_checkpoint", settings={"grounding.text_model": "./words.txt"})
    moved = demo.rename(demo.with_name("moved"))
    assert computed(run(moved, "grounding_report")) == {"grounding_report": 1}


def test_shards_refuse_inputs_that_saw_different_matches(demo):
    write_srt(demo / "videos/recipe_005.en.srt", (0, 2, "One lemon."))
    for other in demo.glob("videos/recipe_005.en.vtt"):
        other.unlink()
    run(demo, "word_embeddings")
    with pytest.raises(ShowtellError, match="Make detections first"):
        update(Project.open(demo), stage_named("cobe_shards"), RunOptions())
