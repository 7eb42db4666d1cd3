import json

from tests.footage import run_ffmpeg, write_video
from tests.projects import computed, record, rows, run, write_srt


def words(project, video):
    return [row["word"] for row in rows(project, "narration") if row["video"] == video]


def test_each_video_takes_its_best_source(project):
    videos = project / "videos"
    write_srt(project / "inner.srt", (1, 2, "From inside."))
    plain = write_video(project / "plain.mp4", seed=5)
    run_ffmpeg("-i", plain, "-i", project / "inner.srt", "-c:v", "copy", videos / "muxed.mkv")
    write_video(videos / "listed.mp4", seed=6)
    write_video(videos / "mute.mp4", seed=7)
    entry = {"start": [0], "end": [1], "text": ["from the corpus"]}
    (videos / "caption.json").write_text(json.dumps({"listed": entry, "a": entry}))
    run(project, "narration")
    assert words(project, "a.mp4") == ["Cut", "the", "leek."]
    assert words(project, "muxed.mkv") == ["From", "inside."]
    assert words(project, "listed.mp4") == ["from", "the", "corpus"]
    assert words(project, "mute.mp4") == [] and rows(project, "failures") == []


def test_a_broken_subtitle_file_is_reported_and_mending_it_decodes_nothing(project):
    (project / "videos/a.srt").write_text("1\n00:00:xx --> 00:00:02,000\nHello\n")
    run(project, "narration", "frames", settings={"narration.asr": "openai/whisper-tiny"})
    [failure] = rows(project, "failures")
    assert (failure["video"], failure["stage"]) == ("a.mp4", "narration") and "line 2" in failure["reason"]
    write_srt(project / "videos/a.srt", (0, 1, "Hello"))
    assert computed(run(project, "narration", "frames")) == {"narration": 1}
    assert words(project, "a.mp4") == ["Hello"]


def test_whisper_hears_a_real_video_that_has_no_subtitles(tmp_path, test_data):
    (tmp_path / "videos").mkdir()
    (tmp_path / "videos/chicken.mp4").symlink_to(test_data / "kitchen/one_pan_chicken.mp4")
    tally = run(tmp_path, "narration", settings={"narration.asr": "openai/whisper-tiny"})["narration"]
    assert "chicken" in " ".join(words(tmp_path, "chicken.mp4")).lower() and tally.load_seconds > 0


def test_subtitles_that_overrun_are_noted_and_those_wholly_outside_are_reported(project):
    write_srt(project / "videos/a.srt", (0, 1, "Inside."), (30, 31, "Too late."))
    write_srt(project / "videos/b.srt", (30, 31, "Too late."))
    run(project, "narration")
    assert record(project, "narration").notes == ["Subtitles run past the end of a.mp4 (1 such in all)."]
    assert "after the video's end at 3 s" in rows(project, "failures")[0]["reason"]
