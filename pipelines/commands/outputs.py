"""Where a command may write videos."""

from pathlib import Path
from typing import TYPE_CHECKING

from showtell.assets.errors import ShowtellError

if TYPE_CHECKING:
    from showtell.assets.project import Project


def library_folder(project: Project) -> Path | None:
    """None unless the videos are on this machine."""
    from showtell.assets.videos.sources import LocalSource

    videos = project.videos if project.settings.videos.folder else None
    return videos.folder.resolve() if isinstance(videos, LocalSource) else None


def keep_out_of_library(out: Path, project: Project) -> None:
    if (folder := library_folder(project)) and out.resolve().is_relative_to(folder):
        raise ShowtellError(
            f"{out} would join the library, and be trained on. Name a place outside {folder}."
        )
