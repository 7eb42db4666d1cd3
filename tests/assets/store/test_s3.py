"""The videos and the store on a real S3 server."""

import gc
import json
import multiprocessing
import shutil
import tempfile
import uuid

import fsspec
import pytest

from showtell.assets.errors import ShowtellError
from showtell.assets.graph import stage_named
from showtell.assets.project import Project
from showtell.assets.settings.file import save_settings
from showtell.assets.step import RunOptions
from showtell.assets.update import update
from showtell.assets.videos.library import read_library
from showtell.pipelines.status import folder_changes
from tests.footage import write_video
from tests.projects import computed, contents, invoke, report, rows, run, shards, showtell, write_srt
from tests.s3_server import SECRET, client_variables, s3_server


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    pytest.importorskip("s3fs")
    if not shutil.which("minio"):
        pytest.skip("the S3 server is missing: install minio-server from conda-forge")
    with s3_server(tmp_path_factory.mktemp("minio")) as port:
        yield port


class Bucket:
    def __init__(self):
        self.fs, self.name = fsspec.filesystem("s3", use_listings_cache=False), f"b{uuid.uuid4().hex[:8]}"
        self.url = f"s3://{self.name}"
        self.fs.mkdir(self.name)

    def put(self, name, data):
        self.fs.pipe_file(f"{self.name}/{name}", data)

    def remove(self, *endings):
        for path in self.fs.find(self.name):
            if path.endswith(endings):
                self.fs.rm_file(path)

    def take(self, project):
        """Moves a project's videos here, and gives it a new store."""
        for path in filter(lambda path: path.is_file(), (project / "videos").rglob("*")):
            self.put(f"my [videos]/{path.relative_to(project / 'videos')}", path.read_bytes())
        for name in ("videos", "store"):
            shutil.rmtree(project / name, ignore_errors=True)
        save_settings(project, {"videos.folder": f"{self.url}/my [videos]", "store.url": f"{self.url}/store"})


@pytest.fixture
def bucket(port, monkeypatch):
    for name, value in client_variables(port).items():
        monkeypatch.setenv(name, value)
    return Bucket()


def test_the_whole_pipeline_gives_what_it_gives_on_disk(bucket, demo):
    on_disk, scores = contents(demo), {model: report(demo, model)["test"] for model in ("grounding", "cobe")}
    fitted = demo / "store/results"  # as they were trained there, which saves most of the time
    for path in (
        path for name in ("c3d_weights", "epic_detector") for path in fitted.glob(f"{name}/*/*/*/*")
    ):
        bucket.put(f"store/results/{path.relative_to(fitted)}", path.read_bytes())
    bucket.take(demo)
    invoke("run", f"{bucket.url}/my [videos]", "--project", demo)
    assert contents(demo) == on_disk and not (demo / "store").exists()
    assert {model: report(demo, model)["test"] for model in scores} == scores
    assert computed(run(demo)) == {}

    folder = invoke("path", "cobe_shards", "--project", demo).strip()
    assert folder.startswith(f"{bucket.url}/store/shards/") and bucket.fs.glob(f"{folder}/train/*.tar")
    bucket.fs.rm_file(max(bucket.fs.glob(f"{folder}/index-*")))
    assert computed(run(demo, "cobe_shards")).keys() == {"cobe_shards"} and contents(demo) == on_disk
    made = shards(demo, "cobe_shards")
    # As a data loader's worker reads them.
    child = multiprocessing.get_context("fork").Process(target=made.raw, args=[next(made.rows())])
    child.start()
    child.join()
    assert child.exitcode == 0
    assert not any(SECRET.encode() in data for data in bucket.fs.cat(bucket.fs.find(bucket.name)).values())


def test_changes_are_seen_and_only_they_are_computed(bucket, project, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    (project / "videos/c.srt").unlink()
    bucket.take(project)
    for name in ("folder/", ".hidden.mp4", "d.mp4.part"):
        bucket.put(f"my [videos]/{name}", b"")
    bucket.put("my [videos] 2/beside.mp4", b"")
    assert computed(run(project, "narration")) == {"videos": 3, "narration": 3}

    # Of the same size and, most likely, within the same second.
    write_srt(tmp_path / "a.srt", (0, 2, "Cut the lime."))
    bucket.put("my [videos]/a.srt", (tmp_path / "a.srt").read_bytes())
    bucket.put("my [videos]/deep/new é.mp4", write_video(tmp_path / "new.mp4", seed=9).read_bytes())
    captions = {"c": {"start": [0], "end": [2], "text": ["Wash it."]}}
    bucket.put("my [videos]/caption.json", json.dumps(captions).encode())
    bucket.remove("b.mp4")
    assert str(folder_changes(Project.open(project), settled_only=True)) == "1 removed"
    changes = "1 new or changed, 1 with other subtitles, 1 removed"
    assert str(folder_changes(Project.open(project))) == changes
    assert invoke("run", "--dry-run", "--project", project, "--json")["videos"]["why"] == changes
    assert computed(run(project, "narration")) == {"videos": 1, "narration": 3}
    whole = rows(project, "narration")
    assert " ".join(row["word"] for row in whole) == "Cut the lime. Wash it."

    assert invoke("gc", "--delete", "--project", project, "--json")["assets"].keys() == {
        "videos",
        "narration",
    }
    assert invoke("gc", "--project", project, "--json")["bytes"] == 0
    assert computed(run(project, "narration")) == {}
    bucket.fs.pipe_file(bucket.fs.glob(f"{bucket.name}/store/results/narration/**/rows.parquet")[0], b"torn")
    assert computed(run(project, "narration")) == {"narration": 1} and rows(project, "narration") == whole
    gc.collect()  # each opened project keeps its latest copy
    assert not list(tmp_path.glob("*/showtell-*"))


def test_a_video_is_read_in_parts_and_refused_once_it_has_changed(bucket, project):
    data = (project / "videos/a.mp4").read_bytes()
    bucket.take(project)
    run(project, "videos")
    opened = Project.open(project)
    video = next(iter(read_library(opened.require("videos")).values())).file
    with opened.videos.open(video) as file:
        file.seek(100)
        assert file.read(50) == data[100:150]
    bucket.put("my [videos]/a.mp4", data[::-1])
    for read in (
        lambda: opened.videos.open(video),
        lambda: update(opened, stage_named("frames"), RunOptions()),
    ):
        with pytest.raises(ShowtellError, match=r"a\.mp4 has changed or gone"):
            read()
    assert not any(json.loads(marker)["reason"] for marker in results(bucket, "frames"))


def results(bucket, asset):
    found = bucket.fs.find(f"{bucket.name}/store/results/{asset}")
    return [bucket.fs.cat_file(path) for path in found if path.endswith("done.json")]


def test_a_missing_folder_removes_nothing_and_a_mistyped_bucket_is_not_created(bucket, project):
    bucket.take(project)
    run(project, "videos")
    bucket.remove(".mp4", ".srt")
    with pytest.raises(ShowtellError, match=f"no videos in {bucket.url}"):
        run(project, "videos")
    with pytest.raises(ShowtellError, match="videos folder s3://mistyped"):
        run(project, "videos", settings={"videos.folder": "s3://mistyped/videos"})
    assert len(rows(project, "videos")) == 3
    with pytest.raises(ShowtellError, match="Cannot write to the store at s3://mistyped"):
        run(project, "videos", settings={"store.url": "s3://mistyped/store"})
    assert not bucket.fs.exists("mistyped")


def test_two_machines_take_turns(bucket, project, tmp_path):
    bucket.take(project)
    other = shutil.copytree(project, tmp_path / "other")
    with Project.open(project).lease, pytest.raises(ShowtellError, match="Another project"):
        run(other, "videos")
    assert computed(run(other, "videos")) == {"videos": 3} and computed(run(project, "videos")) == {}


def test_wrong_keys_and_keys_in_the_address_are_named_and_never_shown(bucket, project, monkeypatch):
    said = showtell("run", f"s3://key:se/cr@t@{bucket.name}/videos", "--project", project, fails=True).stderr
    assert (
        f"Write {bucket.url}/videos" in said and "se/cr" not in said + (project / "showtell.toml").read_text()
    )
    bucket.take(project)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")
    said = showtell("status", "--project", project, fails=True).stderr
    assert "Cannot open the store" in said and "a-wrong-secret" not in said
