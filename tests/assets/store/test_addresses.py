import threading

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from showtell.assets.errors import ShowtellError
from showtell.assets.project import Project
from showtell.assets.settings.file import save_settings
from showtell.assets.store.addresses import without_secrets
from showtell.assets.store.folder import Folder
from showtell.assets.videos import catalogue
from tests.projects import computed, invoke, run


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("sftp://ann:p/w@rd@host:22/videos", "sftp://host:22/videos"),
        ("ftp://ann:secret@host/@channel/videos", "ftp://host/@channel/videos"),
        ("https://token@host/videos?sig=secret&x=1", "https://host/videos"),
        ("simplecache::s3://key:secret@bucket", "simplecache::s3://bucket"),
        ("sftp://host:22/videos/@channel", None),
        ("abfs://container@account.dfs.core.windows.net/videos", None),
        ("./a:b@c", None),
    ],
)
def test_secrets_are_taken_out_of_addresses(address, shown):
    assert without_secrets(address) == (shown or address)


class WithPassword(MemoryFileSystem):
    """As FTP, SFTP and SMB, it takes a password from the address."""

    protocol = "guarded"

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.partition("@host")[2] or path)


def test_a_password_in_an_address_reaches_no_record_and_changing_it_costs_nothing(project, tmp_path):
    fsspec.register_implementation("guarded", WithPassword, clobber=True)
    for path in (project / "videos").iterdir():
        WithPassword().pipe_file(f"/{tmp_path.name}/{path.name}", path.read_bytes())
    address = f"guarded://ann:hunter2@host/{tmp_path.name}"
    said = invoke("run", address, "--select", "narration", "--project", project)
    said += invoke("lineage", "narration", "--project", project)
    assert f"guarded://host/{tmp_path.name}" in said and "hunter2" not in said
    holders = [path.name for path in project.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
    assert holders == ["showtell.toml"]
    assert computed(run(project, "narration", settings={"videos.folder": address.replace("2@", "3@")})) == {}
    with pytest.raises(ShowtellError, match=r"guarded://host/\w+/gone") as error:
        run(project, "videos", settings={"videos.folder": f"{address}/gone"})
    assert "hunter2" not in str(error.value)


class OneConnection(MemoryFileSystem):
    """As FTP and SFTP, whose answers get mixed up when threads share them."""

    protocol = "single"

    def __init__(self, **options):
        super().__init__(**options)
        self.thread = threading.get_ident()

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("single:/"))

    def _open(self, *given, **options):
        assert threading.get_ident() == self.thread
        return super()._open(*given, **options)


def test_threads_do_not_share_a_connection(project, tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "CORES", 3)
    fsspec.register_implementation("single", OneConnection, clobber=True)
    for path in (project / "videos").iterdir():
        OneConnection().pipe_file(f"/{tmp_path.name}/videos/{path.name}", path.read_bytes())
    address = f"single://{tmp_path.name}"
    settings = {"videos.folder": f"{address}/videos", "store.url": f"{address}/store"}
    assert computed(run(project, "narration", settings=settings)) == {"videos": 3, "narration": 3}


def test_a_folders_address_has_its_server_and_no_password():
    system = OneConnection(host="nas", port=2121, password="hunter2")
    assert (Folder(system, "/store") / "shards").address == "single://nas:2121/store/shards"


def test_only_the_videos_and_the_store_may_be_remote(project):
    save_settings(project, {"grounding.annotations": "memory://labels"})
    with pytest.raises(ShowtellError, match=r"grounding\.annotations must be a path"):
        Project.open(project).check_paths()
