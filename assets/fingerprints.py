"""The identity of weights and label files, for keys."""

from pathlib import Path

from showtell.assets.errors import ShowtellError
from showtell.assets.project import Project
from showtell.assets.source_files import exists, is_file
from showtell.assets.store.keys import digest
from showtell.assets.videos.scan import content_id
from showtell.models.options import Pretrained


def files_at(path: Path) -> list[Path]:
    found = sorted(path.iterdir()) if path.is_dir() else [path]
    return [file for file in found if is_file(file)]


def stamp(path: Path, subfolders: bool = False) -> str:
    """Cheap, and changes when the file or one in the folder is written."""
    files = files_at(path) + (sorted(filter(Path.is_file, path.glob("*/**/*"))) if subfolders else [])
    return digest([(file.name, stat.st_size, stat.st_mtime_ns) for file in files for stat in [file.stat()]])


def fingerprint(path: Path) -> str:
    """Of the content alone."""
    if not exists(path):
        raise ShowtellError(f"{path} does not exist.")
    return digest([content_id(file) for file in files_at(path)])


def pin(project: Project, name: str) -> Pretrained:
    """A hub model stays at the commit that the project first saw, so later runs need no network."""
    if project.path(name).exists() or name.startswith(("/", ".", "~")):
        return Pretrained(
            name=str(project.path(name)), setting=name, identity=fingerprint(project.path(name))
        )
    folder = project.store.result("model_commit", digest(name))
    if not (pinned := folder.marker()):
        folder.finish(pinned := {"name": name, "commit": latest_commit(name)})
    return Pretrained(name=name, revision=pinned["commit"], identity=pinned["commit"])


def relocate(project: Project, model: Pretrained) -> Pretrained:
    """A model that a stored result names, where it lies now that the project may have moved."""
    found = model if model.revision else pin(project, model.setting)
    if found.identity != model.identity:
        raise ShowtellError(f"{found.name} has changed since it was used. Bring every asset up to date.")
    return found


def latest_commit(name: str) -> str:
    from huggingface_hub import hf_hub_download

    from showtell.models.model_files import downloading

    try:
        with downloading():
            return Path(hf_hub_download(name, "config.json")).parent.name  # the cache files it by commit
    except OSError as error:
        raise ShowtellError(
            f"{name} is not a local path, nor to be had from Hugging Face: {error}"
        ) from error
