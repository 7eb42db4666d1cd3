"""The server, over HTTP."""

import io
import json
import shutil
import signal
import subprocess
import sys
from http.client import HTTPConnection, IncompleteRead
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import fsspec
import pytest
from PIL import Image

from showtell.assets.errors import ShowtellError
from showtell.assets.project import Project
from showtell.assets.search.moments import MomentSearch
from showtell.assets.store.state import Entry
from showtell.pipelines.commands.serve import listen
from showtell.pipelines.search_page.guard import Guard
from showtell.pipelines.search_page.library import Library
from showtell.pipelines.search_page.pseudo_labels import PseudoLabels, in_turn
from tests.footage import read_time, write_video
from tests.projects import make_project, rows, run, write_srt


def get(site, path, headers=(), **query):
    """Sends the path exactly as it is given."""
    connection = HTTPConnection(urlsplit(site).netloc)
    connection.request("GET", f"{path}?{urlencode(query)}", headers=dict(headers))
    with connection.getresponse() as response:
        response.body = response.read()
    connection.close()
    return response


def ask(site, path, status=200, **query):
    response = get(site, f"/api/{path}", **query)
    assert response.status == status, response.body
    return json.loads(response.body)


def id_of(folder, path):
    return next(row["id"] for row in rows(folder, "videos") if row["video"] == path)


def test_moments_are_those_of_the_search(site, library):
    answer, direct = ask(site, "moments", q="break an egg", top=3), MomentSearch(Project.open(library))
    found = [(row["video"], row["start_s"], row["score"]) for row in answer["results"]]
    assert found == [(m.video, m.start_s, m.score) for m in direct.find("break an egg", 3)]
    assert found[0][0] == "more/a.webm"
    assert "only narration is searched" in answer["notes"][0]
    within = ask(site, "moments", q="break an egg", video=id_of(library, "b.avi"))
    assert {row["video"] for row in within["results"]} == {within["within"]} == {"b.avi"}


@pytest.mark.parametrize(
    ("path", "query", "status", "reason"),
    [
        ("moments", {"q": "x" * 1001}, 400, "limit is 1000"),
        ("moments", {"q": "egg", "top": "-1"}, 400, "top must be"),
        ("moments", {"q": "egg", "top": "201"}, 400, "top must be"),
        ("moments", {"q": "egg", "video": "b.avi"}, 404, "no such video"),
        ("objects", {"like": "videos/b.avi"}, 400, "No object has the id"),
        ("objects", {"q": "!"}, 400, "names no object"),
        ("labels", {"label": "unicorn"}, 404, "unicorn"),
        ("labels", {"page": "0"}, 400, "page must be"),
    ],
)
def test_a_bad_query_is_told_why(site, path, query, status, reason):
    assert reason in ask(site, path, status, **query)["error"]


def test_nothing_is_served_by_its_path(site, library):
    names = ["b.avi", "more/a.webm", "../showtell.toml", "..%2Fshowtell.toml", "..%2Fapp.py", "%00"]
    names += [str(library / "showtell.toml")]
    for route in ("static", "videos", "clips", "frames", "thumbnails", "reports"):
        assert {get(site, f"/{route}/{name}").status for name in names} == {404}


@pytest.mark.parametrize(
    ("wanted", "part"),
    [("0-9", slice(10)), ("100-", slice(100, None)), ("-7", slice(-7, None)), ("5-99999999", slice(5, None))],
)
def test_a_video_is_served_in_ranges(site, library, wanted, part):
    data, path = (library / "videos/more/a.webm").read_bytes(), f"/videos/{id_of(library, 'more/a.webm')}"
    response, (start, end, _) = get(site, path, {"Range": f"bytes={wanted}"}), part.indices(len(data))
    assert (response.status, response.body) == (206, data[part])
    assert response.headers["Content-Range"] == f"bytes {start}-{end - 1}/{len(data)}"
    assert get(site, path, {"Range": f"bytes={len(data)}-"}).status == 416
    assert get(site, path).body == get(site, path, {"Range": "bytes=0-1,4-5"}).body == data


def test_a_clip_is_short_and_inside_its_video(site, library):
    path = f"/clips/{id_of(library, 'b.avi')}"
    assert [get(site, path, start_s=a, end_s=b).status for a, b in ((0, 61), (11, 12), (3, 3))] == [400] * 3


def test_other_sites_are_refused(site):
    def status(**headers):
        return get(site, "/api/overview", {k.replace("_", "-"): v for k, v in headers.items()}).status

    own = ["localhost", "LOCALHOST:1", "127.0.0.1:80", "[::1]:80", "kitchen.example:80"]
    foreign = [
        "other.example",
        "localhost.other.example",
        "127.0.0.1.example",
        "0.0.0.0",
        "192.0.2.1",
        "[",
        "",
    ]
    assert [status(Host=host) for host in own + foreign] == [200] * len(own) + [403] * len(foreign)
    assert status(Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="image") == 403
    assert status(Sec_Fetch_Site="same-site", Sec_Fetch_Dest="empty") == 403
    assert status(Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document") == 200
    assert get(site, "/").headers["Cross-Origin-Resource-Policy"] == "same-origin"
    shared = Guard(None, [], shared=True)
    assert (shared.is_own("192.0.2.1:80"), shared.is_own("other.example")) == (True, False)


def test_each_pseudo_box_is_on_one_page(site, library):
    first, second = (ask(site, "labels", page=page) for page in (1, 2))
    assert [(row["label"], row["boxes"]) for row in first["classes"]] == [("leek", 30), ("<i>pan", 6)]
    shown = [(row["video"], row["time_s"]) for row in first["results"] + second["results"]]
    stored = [
        (row["video"], row["time_s"]) for row in rows(library, "pseudo_boxes") if row["label"] == "leek"
    ]
    assert (sorted(shown), first["pages"]) == (sorted(stored), 2)
    assert first["results"][0]["sentence"] == ["the <b>", "leek", "again"]
    assert list(in_turn({"a": 1, "b": 3})) == [("a", 0), ("b", 0), ("b", 1), ("b", 2)]

    old = Library(Project.open(library))
    finished = old.state("pseudo_boxes").finished
    finished |= {video: Entry(entry.key, None, {}) for video, entry in finished.items()}  # as in 0.1.0
    assert PseudoLabels(old).classes() == first["classes"]


def test_the_page_keeps_up_with_a_project_from_its_start(tmp_path, serving):
    folder = make_project(tmp_path, ["a.mp4"])
    with serving(folder) as site:
        assert ask(site, "overview") == {"project": folder.name, "reports": {}, "videos": 0, "hours": 0}
        assert "--select narration_index" in ask(site, "moments", 400)["error"]
        assert "No objects are indexed" in ask(site, "objects", 400)["error"]
        assert "--select pseudo_boxes" in ask(site, "labels", 404)["error"]
        run(folder, "narration_index")
        [old] = ask(site, "moments", q="whisk the cream")["results"]

        new = write_video(folder / "videos/new.mp4", seed=9, size=(960, 720))
        write_srt(new.with_suffix(".srt"), (1, 3, "Whip the cream."))
        run(folder, "videos")
        assert "lacks 1 of the 2 videos" in ask(site, "moments", q="whisk the cream")["notes"][-1]
        run(folder, "narration_index")
        best = ask(site, "moments", q="whisk the cream")["results"][0]
        assert best["video"] == "new.mp4"
        for assets in ((), ("frames",)):  # decoded on the spot, and then from the store
            run(folder, *assets)
            jpeg = get(site, f"/thumbnails/{best['video_id']}", time_s=99).body
            assert (read_time(jpeg), Image.open(io.BytesIO(jpeg)).size) == (2, (480, 360))

        shutil.copy(folder / "showtell.toml", folder / "videos/a.mp4")
        assert b"has changed or gone" in get(site, f"/videos/{old['video_id']}").body
        run(folder, "videos")
        assert [row["video"] for row in ask(site, "moments", q="leek")["results"]] == ["new.mp4"]
        assert get(site, f"/frames/{old['video_id']}").status == 404


def test_a_video_that_was_set_aside_upstream_is_not_promised(tmp_path):
    folder = make_project(tmp_path, ["a.mp4", "b.mp4"])
    write_srt(folder / "videos/b.srt", (50, 52, "Long after the end."))
    run(folder, "narration_index")
    [note] = Library(Project.open(folder)).gaps_in("narration_index")
    assert note == "narration_index lacks 1 of the 2 videos. `showtell status` says why."


def test_the_page_says_when_a_noun_was_not_trained_on(site):
    assert ask(site, "objects", q="raw eggs")["notes"] == []
    assert "not trained on leek" in ask(site, "objects", q="raw leek")["notes"][0]


def test_remote_videos_play_too(tmp_path, serving):
    remote = f"memory://{tmp_path.name}"
    files = {name: write_video(tmp_path / name).read_bytes() for name in ("a.mp4", "b.mkv")}
    fsspec.get_mapper(remote).update(files)
    run(tmp_path, "videos", settings={"videos.folder": remote})
    with serving(tmp_path) as site:
        part = get(site, f"/videos/{id_of(tmp_path, 'a.mp4')}", {"Range": "bytes=10-99"})
        assert part.body == files["a.mp4"][10:100]
        assert get(site, f"/videos/{id_of(tmp_path, 'b.mkv')}").status == 415
        clip = get(site, f"/clips/{id_of(tmp_path, 'b.mkv')}", start_s=1, end_s=3)
        assert (clip.status, clip.body[4:8]) == (200, b"ftyp")
        assert b"--select frames" in get(site, f"/thumbnails/{id_of(tmp_path, 'a.mp4')}").body


def test_a_paused_player_does_not_hold_up_the_end(tmp_path, serving, capfd):
    with write_video(tmp_path / "videos/a.mp4").open("ab") as file:
        file.write((padding := 2**25).to_bytes(4) + b"free" + bytes(padding - 8))  # more than sockets hold
    run(tmp_path, "videos")
    with serving(tmp_path) as site:
        player = HTTPConnection(urlsplit(site).netloc)
        player.request("GET", f"/videos/{id_of(tmp_path, 'a.mp4')}")
        response = player.getresponse()
        assert response.status == 200
    with pytest.raises((IncompleteRead, ConnectionError)):
        response.read()
    assert "ERROR" not in capfd.readouterr().err


def test_a_port_in_use_or_an_empty_host_is_refused():
    with listen("127.0.0.1", 0) as taken, pytest.raises(ShowtellError, match="--port"):
        listen(*taken.getsockname())
    with pytest.raises(ShowtellError, match="--host is empty"):
        listen("", 0)


def test_the_command_listens_on_loopback_until_it_is_interrupted(project):
    command = [Path(sys.executable).parent / "showtell", "serve", "--project", project, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            assert b"<title>showtell</title>" in get(address, "/").body
        finally:
            server.send_signal(signal.SIGINT)
        told = server.stderr.read()
    assert (server.returncode, "Traceback" in told, "narration_index" in told) == (0, False, True)
