import os

import pytest

from showtell.assets.errors import BadFile, ShowtellError
from showtell.assets.videos.scan import FoundFile, content_id, scan_folder


def touch(folder, *names, content=b"abc"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def videos(folder, **options):
    return [found.path for found in scan_folder(folder, **options).videos]


def test_finds_videos_under_any_name(tmp_path):
    names = ["-i.mp4", "a/talk.mp4", "b/c/talk.mp4", "v1.2 'x': \"y\".MOV", "кухня/料理.webm", "race.f1.mkv"]
    touch(tmp_path, *names)
    assert videos(tmp_path) == sorted(names)


def test_lists_other_files_by_folder(tmp_path):
    touch(tmp_path, "talk.en.vtt", "a/b/talk.srt", "a/b/.hidden.srt", "a/b/talk.vtt.part")
    os.utime(tmp_path / "talk.en.vtt", ns=(5, 7))
    others = scan_folder(tmp_path).others
    assert others.keys() == {".", "a/b"}
    assert others["."] == [FoundFile("talk.en.vtt", 3, 7)]
    assert [found.path for found in others["a/b"]] == ["a/b/talk.srt"]


def test_skips_hidden_and_unfinished_files(tmp_path):
    touch(tmp_path, ".a.mp4", "._a.mp4", ".cache/a.mp4", "@eaDir/a.mp4", "b.mp4.part", "c.mp4.crdownload")
    touch(
        tmp_path,
        "d.f137.mp4",
        "d.f251-drc.webm",
        "d.temp.mp4",
        "e.mp4",
        "e.mp4.aria2",
        "f.mp4.download/f.mp4",
    )
    touch(tmp_path, "b.mp4", "empty.mp4", content=b"")
    touch(tmp_path, "done.mp4", "done.mp4.part")
    assert videos(tmp_path) == ["done.mp4", "empty.mp4"]


def test_reads_names_that_only_look_unfinished(tmp_path):
    names = ["...and then.mp4", "Season.1.part/ep.mp4", "oven.temp.mp4", "race.f50.mp4"]
    touch(tmp_path, *names, "race.srt", "race.f50.srt")
    assert videos(tmp_path) == names
    assert scan_folder(tmp_path).skipped == []


def test_lists_the_videos_that_it_skips(tmp_path):
    skipped = ["a.f137.mp4", "b/c.f137.mp4", "d.temp.mp4", "e.mp4.part"]
    touch(tmp_path, *skipped, "a.f140.m4a.part", "b/c.f140.m4a", "d.mp4", "f.mp4.download/f.mp4")
    touch(tmp_path, "show/a.mp4", "show.aria2", ".hidden.mp4", "notes.txt.part")
    assert videos(tmp_path) == ["d.mp4"]
    assert scan_folder(tmp_path).skipped == [*skipped, "f.mp4.download", "show"]


def test_skips_the_folders_given(tmp_path):
    touch(tmp_path, "a.mp4", "project/store/b.mp4", "project/c.mp4")
    assert videos(tmp_path, skip=[tmp_path / "project/store"]) == ["a.mp4", "project/c.mp4"]


def test_follows_links_once(tmp_path):
    touch(tmp_path, "videos/m/a.mp4", "elsewhere/b.mp4")
    for name, target in {"a": "m", "z": "m", "loop": ".", "more": "../elsewhere", "gone.mp4": "none"}.items():
        (tmp_path / "videos" / name).symlink_to(target)
    assert videos(tmp_path / "videos") == ["m/a.mp4", "more/b.mp4"]


def test_a_missing_folder_is_an_error(tmp_path):
    with pytest.raises(ShowtellError, match="nowhere: No such file"):
        scan_folder(tmp_path / "nowhere")


def test_an_unreadable_subfolder_is_an_error(tmp_path, monkeypatch):
    touch(tmp_path, "locked/a.mp4")
    scandir = os.scandir

    def refuse(folder):  # chmod would not stop root
        if folder.name == "locked":
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", refuse)
    with pytest.raises(ShowtellError, match="locked: Permission denied"):
        scan_folder(tmp_path)


def test_content_id_depends_on_the_bytes_alone(tmp_path):
    touch(tmp_path, "a.mp4", "b/copy.mkv")
    assert content_id(tmp_path / "a.mp4") == content_id(tmp_path / "b/copy.mkv")
    assert content_id(tmp_path / "a.mp4") == "ba7816bf8f01cfea414140de5dae2223"
    with pytest.raises(ShowtellError) as error:
        content_id(tmp_path / "gone.mp4")
    assert not isinstance(error.value, BadFile)
