"""The files of a project's videos folder that matter: the videos, and the subtitles of each."""

from pathlib import Path, PurePosixPath

from showtell.assets.errors import ShowtellError
from showtell.assets.narration.sidecars import SidecarIndex
from showtell.assets.project import Project
from showtell.assets.videos.scan import FoundFile, Listing, scan_folder


def list_folder(project: Project) -> Listing:
    folder = project.path(project.settings.videos.folder)
    listing = scan_folder(folder, skip=[Path(project.store.root.path)])
    if not listing.videos:  # an unmounted drive must not pass for a library whose videos were all removed
        raise ShowtellError(f"There are no videos in {folder}.")
    return listing


def with_subtitles(project: Project, listing: Listing) -> dict[FoundFile, FoundFile | None]:
    """Each video file in order of path, with its subtitle file."""
    beside = {
        parent: {PurePosixPath(file.path).name: file for file in files}
        for parent, files in listing.others.items()
    }
    indexes = {
        parent: SidecarIndex(names, project.settings.narration.language) for parent, names in beside.items()
    }
    found = {}
    for video in listing.videos:
        parent, name = str(PurePosixPath(video.path).parent), PurePosixPath(video.path).name
        sidecar = indexes[parent].find(name) if parent in indexes else None
        found[video] = beside[parent][sidecar] if sidecar else None
    return found


def within_limit(
    found: dict[FoundFile, FoundFile | None], known: set[str], limit: int | None
) -> dict[FoundFile, FoundFile | None]:
    """The first `limit` videos, and those already in the project: a trial run must not remove any."""
    numbered = enumerate(found.items())
    return {
        video: sidecar for n, (video, sidecar) in numbered if not limit or n < limit or video.path in known
    }
