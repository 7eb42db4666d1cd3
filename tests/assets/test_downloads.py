"""Downloads that fail, from a stand-in for the hub on this machine."""

import hashlib
import json
import multiprocessing
import os
import threading
from concurrent.futures import ProcessPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import pytest

from showtell.assets.c3d_weights import obtain
from showtell.assets.errors import ShowtellError
from showtell.assets.project import Project
from tests.models.test_c3d import save_mmaction2
from tests.projects import computed, record, rows, run

COMMIT = "c0" * 20


class Hub(BaseHTTPRequestHandler):
    """Serves `server.files`. `server.faults` maps a file's name to "cut", or to a status."""

    def do_GET(self):
        name, files = self.path.partition("?")[0].rpartition("/")[2], self.server.files
        fault, data = self.server.faults.get(name), files.get(name)
        if "/tree/" in self.path:
            listed = [{"type": "file", "path": n, "size": len(d), "oid": etag(d)} for n, d in files.items()]
            data = json.dumps(listed).encode()
        elif self.path.startswith("/api/"):
            siblings = [{"rfilename": n} for n in files]
            data = json.dumps({"id": "some/model", "sha": COMMIT, "siblings": siblings}).encode()
        self.send_response(404 if data is None else fault if isinstance(fault, int) else 200)
        if data is None:
            data = b""
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", etag(data))
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        if self.command == "GET" and not (fault and "Range" in self.headers):
            self.wfile.write(data[: len(data) // 2] if fault else data)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


def etag(data):
    return hashlib.sha1(data).hexdigest()


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.faults, server.url = {}, {}, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def run_without_waiting(project):
    with mock.patch("time.sleep"):  # between the client's retries
        return computed(run(project, "frame_features", settings={"frame_features.model": "some/model"}))


def test_a_failed_download_stops_the_run_and_the_next_one_finishes(project, hub, tmp_path, monkeypatch):
    from transformers import ResNetConfig, ResNetModel, ViTImageProcessor

    ResNetModel(ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])).save_pretrained(tmp_path / "m")
    ViTImageProcessor().save_pretrained(tmp_path / "m")
    hub.files = {file.name: file.read_bytes() for file in (tmp_path / "m").iterdir()}
    hub.files["generation_config.json"] = b"{}"  # which transformers would silently do without
    for name in [name for name in os.environ if name.startswith("HF_")]:
        monkeypatch.delenv(name)
    for name, value in {"HF_ENDPOINT": hub.url, "HF_HOME": tmp_path / "hf", "no_proxy": "127.0.0.1"}.items():
        monkeypatch.setenv(name, str(value))

    # The client reads its address as it is imported, so it needs a process of its own.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        for name in ("config.json", "model.safetensors", "generation_config.json"):
            for fault in (503, "cut"):
                hub.faults = {name: fault, "generation_config.json": fault}
                with pytest.raises(ShowtellError, match=r"some/model.*download failed"):
                    process.submit(run_without_waiting, project).result()
                pins = (Project.open(project).store.root / "results/model_commit").sizes()
                assert bool(pins) == (name != "config.json")
        hub.faults = {}
        assert process.submit(run_without_waiting, project).result() == {"frame_features": 3}
    assert record(project, "frame_features").models == {"some/model": COMMIT}
    assert rows(project, "failures") == []


def test_half_of_sports1m_is_not_kept(project, hub, monkeypatch):
    save_mmaction2(project / "c3d.pth")
    hub.files = {"c3d.pth": (project / "c3d.pth").read_bytes()}
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(obtain, "SPORTS1M_URL", f"{hub.url}/c3d.pth")
    monkeypatch.setattr(obtain, "SPORTS1M_SHA256", hashlib.sha256(hub.files["c3d.pth"]).hexdigest())
    for fault in (503, "cut"):
        hub.faults = {"c3d.pth": fault}
        with pytest.raises(ShowtellError, match="Cannot download"):
            run(project, "c3d_weights", settings={"c3d.weights": "sports1m"})
    hub.faults = {}
    assert computed(run(project, "c3d_weights")) == {"c3d_weights": 1}
