import shutil
from collections import Counter
from pathlib import Path

import pytest
import webdataset

from showtell.assets.shards import writer
from showtell.assets.shards.reader import size_of
from showtell.assets.store import folder as store_folder
from tests.footage import write_video
from tests.projects import computed, contents, record, rows, run, shards, splits, write_srt


def tars(project, asset):
    return {path: path.read_bytes() for path in Path(shards(project, asset).folder.path).glob("*/*.tar")}


def stock_samples(project, asset, split="*"):
    urls = sorted(map(str, Path(shards(project, asset).folder.path).glob(f"{split}/*.tar")))
    return list(webdataset.WebDataset(urls, shardshuffle=False).decode("pil"))


def a_video_in(project, split):
    return project / "videos" / next(video for video, own in splits(project).items() if own == split)


def test_the_stock_reader_opens_grounding_shards_and_no_video_is_in_two_splits(demo):
    videos = {row["id"]: row for row in rows(demo, "videos")}
    for split in ("train", "val", "test"):
        samples = stock_samples(demo, "grounding_shards", split)
        assert {s["json"]["video_id"] for s in samples} == {
            i for i, v in videos.items() if v["split"] == split
        }
        for sample in samples:
            seconds = int(sample["json"]["duration_s"])
            assert sample["frame_features.npy"].shape == (seconds, 384)
            assert sample["c3d_features.times.npy"].tolist() == [second + 0.5 for second in range(seconds)]


def test_cobe_trains_on_pseudo_boxes_and_exact_boxes_only_score(demo):
    train, test = stock_samples(demo, "cobe_shards", "train"), stock_samples(demo, "cobe_shards", "test")
    boxes = [row["box"] for row in rows(demo, "pseudo_boxes") if splits(demo)[row["video"]] == "train"]
    assert sorted(thing["box"] for sample in train for thing in sample["json"]["things"]) == sorted(boxes)
    assert all(s["words.npy"].shape == (len(s["json"]["things"]), 384) for s in train)
    assert test and all(len(s["json"]["things"]) == 3 and s["jpg"].size == (176, 144) for s in test)


def test_a_new_video_is_appended_and_refits_nothing_pinned(demo):
    before = tars(demo, "grounding_shards")
    write_srt(write_video(demo / "videos/new.mp4").with_suffix(".srt"), (0, 2, "Shake the lemon."))
    done = computed(run(demo, "grounding_shards", "epic_detector"))
    per_video = ["videos", "narration", "frames", "c3d_features", "frame_features", "grounding_shards"]
    assert done == dict.fromkeys(per_video, 1)
    after = tars(demo, "grounding_shards")
    assert after.items() >= before.items() and len(after) == len(before) + 1


def test_a_removed_video_leaves_the_tars_and_the_old_ones_stay_readable(demo):
    old = shards(demo, "grounding_shards")
    a_video_in(demo, "train").unlink()
    assert computed(run(demo, "grounding_shards")) == {}
    assert len(stock_samples(demo, "grounding_shards")) == len(list(old.rows())) - 1
    new = shards(demo, "grounding_shards")
    kept = {row["key"]: new.raw(row) for row in new.rows()}
    assert kept.items() <= {row["key"]: old.raw(row) for row in old.rows()}.items()


def test_a_large_set_marks_a_few_samples_dead_and_is_compacted_when_many_are(demo, monkeypatch):
    monkeypatch.setattr(writer, "SMALL_BYTES", 0)
    before = tars(demo, "grounding_shards")
    video = a_video_in(demo, "train")
    away = video.rename(demo / video.name)
    run(demo, "grounding_shards")
    assert tars(demo, "grounding_shards") == before
    assert record(demo, "grounding_shards").metadata["dead samples"] == 1
    away.rename(video)
    run(demo, "grounding_shards")
    assert (
        tars(demo, "grounding_shards") == before
        and record(demo, "grounding_shards").metadata["dead samples"] == 0
    )
    for _ in range(3):
        a_video_in(demo, "train").unlink()
        run(demo, "grounding_shards")
    assert len(stock_samples(demo, "grounding_shards")) <= 7


def test_an_index_that_is_read_in_many_pieces_is_renamed_marked_and_compacted_whole(demo, monkeypatch):
    monkeypatch.setattr(writer, "SMALL_BYTES", 0)
    monkeypatch.setattr(writer, "MAX_DEAD_SHARE", 1)
    for module in (writer, store_folder):
        monkeypatch.setattr(module, "ROWS_AT_ONCE", 2)  # so that a video's samples span several
    before = contents(demo)["cobe_shards"]
    removed, renamed = sorted({video for video, split, _ in before.values() if split == "train"})[:2]
    (demo / "videos" / removed).unlink()
    for file in list((demo / "videos").glob(f"{Path(renamed).stem}.*")):
        file.rename(file.with_name(f"new-{file.name}"))
    expected = {
        key: (f"new-{video}" if video == renamed else video, split, members)
        for key, (video, split, members) in before.items()
        if video != removed
    }

    for dead in (len(before) - len(expected), 0):
        run(demo, "cobe_shards", verify=True)
        made, metadata = shards(demo, "cobe_shards"), record(demo, "cobe_shards").metadata
        assert contents(demo)["cobe_shards"] == expected
        assert {part["video"]: part["samples"] for part in made.parts()} == Counter(
            video for video, _, _ in expected.values()
        )
        assert made.holdings["bytes"].to_numpy().sum() == size_of(made.rows())
        assert metadata["dead samples"] == dead and metadata["tars"] == len(tars(demo, "cobe_shards"))
        assert metadata["train samples"] == len(made.live("train"))
        monkeypatch.setattr(writer, "SMALL_BYTES", 1e12)


def test_no_new_index_shows_while_tars_are_written(demo, monkeypatch):
    folder, write_tars, seen = Path(shards(demo, "grounding_shards").folder.path), writer.write_tars, []

    def watched(*arguments):
        for row in write_tars(*arguments):
            seen.append(set(folder.glob("index-*")))
            yield row

    monkeypatch.setattr(writer, "write_tars", watched)
    before = set(folder.glob("index-*"))
    write_srt(write_video(demo / "videos/new.mp4").with_suffix(".srt"), (0, 2, "Shake the lemon."))
    run(demo, "grounding_shards")
    assert seen == [before] and len(set(folder.glob("index-*")) - before) == 1


def test_an_index_that_is_interrupted_is_not_left_to_pass_for_whole(demo, monkeypatch):
    folder, old_index = Path(shards(demo, "grounding_shards").folder.path), writer.ShardUpdate.old_index

    def interrupted(update):
        yield next(old_index(update))[:2]
        raise KeyboardInterrupt

    monkeypatch.setattr(writer.ShardUpdate, "old_index", interrupted)
    before = set(folder.glob("index-*"))
    write_srt(write_video(demo / "videos/new.mp4").with_suffix(".srt"), (0, 2, "Shake the lemon."))
    with pytest.raises(KeyboardInterrupt):
        run(demo, "grounding_shards")
    assert set(folder.glob("index-*")) == before


def test_a_tar_left_by_a_crash_is_cleared_and_tars_stay_under_their_size(demo):
    folder = Path(shards(demo, "cobe_shards").folder.path)
    shutil.copy(folder / "train/000000.tar", folder / "train/000007.tar")
    run(demo, "cobe_shards")
    assert not (folder / "train/000007.tar").exists()
    run(demo, "cobe_shards", settings={"shards.max_megabytes": 0.05, "pseudo_boxes.threshold": 0.51})
    assert len(tars(demo, "cobe_shards")) > 6
    assert len(stock_samples(demo, "cobe_shards")) == len(list(shards(demo, "cobe_shards").rows()))


def test_a_table_of_moments_replaces_the_narration_and_its_faults_are_counted(demo):
    name = a_video_in(demo, "train").name
    lines = [
        f"{name};0:01;2,5;slice it",
        f"{name};3;999;too long",
        f"{name};998;999;outside",
        "gone;1;2;lost",
    ]
    (demo / "moments.csv").write_text("\n".join(["Video;Start;End;Sentence", *lines]))
    run(demo, "grounding_shards", settings={"grounding.annotations": "moments.csv"})
    [sample] = stock_samples(demo, "grounding_shards")
    assert [q["spans"] for q in sample["json"]["queries"]] == [
        [[1, 2.5]],
        [[3, sample["json"]["duration_s"]]],
    ]
    metadata = record(demo, "grounding_shards").metadata
    counts = [metadata[f"annotations {what}"] for what in ("used", "clamped", "dropped", "of unknown videos")]
    assert counts == [2, 1, 1, 1]
