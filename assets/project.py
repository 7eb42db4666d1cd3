from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from showtell.assets.cluster.connection import require_ray
from showtell.assets.errors import ShowtellError
from showtell.assets.experiment import Experiment
from showtell.assets.settings.file import FILE_NAME, KEYWORDS, MODELS, PATHS, dotted, read_settings
from showtell.assets.settings.schema import Settings
from showtell.assets.source_files import exists, is_file
from showtell.assets.store.addresses import is_address, open_address
from showtell.assets.store.folder import Folder
from showtell.assets.store.lease import Lease
from showtell.assets.store.state import State
from showtell.assets.store.store import Store
from showtell.assets.videos.sources import LocalSource, RemoteSource, Source

FILE_OR_KEYWORD = ("c3d.weights", "detector.classes_from")


def require_project(folder: Path) -> None:
    if not is_file(folder / FILE_NAME):
        raise ShowtellError(
            f"There is no {FILE_NAME} in {folder.resolve()}. Name a project with --project, "
            "or start one with `showtell run VIDEOS` or `showtell demo`."
        )


@dataclass(frozen=True)
class Project:
    folder: Path
    settings: Settings
    experiment: Experiment = field(default_factory=Experiment)

    @classmethod
    def open(cls, folder: str | Path) -> Project:
        folder = Path(folder).expanduser()
        require_project(folder)
        return cls(folder.resolve(), read_settings(folder, {}))

    def path(self, setting: str) -> Path:
        """Paths in the settings count from the project's folder."""
        return self.folder / Path(setting).expanduser()

    def check_paths(self) -> None:
        """Before a run, so that a mistyped path is neither saved nor found out hours later."""
        for key, value in dotted(self.settings).items():
            is_path = (key in PATHS and value) or (key in MODELS and value.startswith(("/", ".", "~")))
            is_path = is_path or (key in FILE_OR_KEYWORD and value not in {"", *KEYWORDS})
            if is_path and is_address(value):
                if key != "videos.folder":
                    raise ShowtellError(f"{key} must be a path. Only the videos and the store can be remote.")
            elif is_path and not exists(self.path(value)):
                raise ShowtellError(f"{self.path(value)} does not exist ({key}).")
        if self.settings.engine == "ray":
            require_ray()
        folder, c3d = self.settings.videos.folder, self.settings.c3d
        if is_address(folder):
            if c3d.weights == "train" and not c3d.videos:
                raise ShowtellError("C3D is trained on local files. Set c3d.videos to a folder of them.")
        elif folder and not self.path(folder).is_dir():
            raise ShowtellError(f"{self.path(folder)} is a file. Name the folder that holds the videos.")

    @cached_property
    def videos(self) -> Source:
        folder = self.settings.videos.folder
        if not is_address(folder):
            return LocalSource(self.path(folder))
        fs, path = open_address(folder, "videos.folder")
        if Folder(fs, path).is_local:
            return LocalSource(Path(path))
        return RemoteSource(folder, fs, path, self.folder / ".downloads")

    @cached_property
    def store(self) -> Store:
        url = self.settings.store.url
        return Store(url if is_address(url) else str(self.path(url)))

    @cached_property
    def lease(self) -> Lease:
        """Held while writing to the store. It keeps out other projects, as `lock` does this one's runs."""
        return Lease(self.store.root, self.folder)

    def current(self, asset: str) -> State | None:
        """The experiment's, if one is under way and reaches this asset."""
        return self.store.current(asset, self.experiment.name_for(asset))

    def require(self, asset: str) -> State:
        return self.store.require(asset, self.experiment.name_for(asset))

    def lock(self, name: str) -> FileLock:
        """The system lets go of it when the process dies."""
        return FileLock(self.folder / ".locks" / name)
