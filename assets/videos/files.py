"""The files of a project's videos folder that matter: the videos, and the subtitles of each."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath

from showtell.assets.errors import ShowtellError
from showtell.assets.narration.sidecars import SidecarIndex
from showtell.assets.project import Project
from showtell.assets.videos.scan import FoundFile, Listing, Stored, on_disk
from showtell.assets.videos.settling import settled
from showtell.assets.videos.sources import LocalSource

Pairs = dict[FoundFile, FoundFile | None]  # each video in order of path, with its subtitle file


def list_folder(project: Project) -> Listing:
    listing = project.videos.scan(project.store.root)
    if not listing.videos:  # an unmounted drive must not pass for a library whose videos were all removed
        raise ShowtellError(f"There are no videos in {project.videos}.")
    return listing


def with_subtitles(project: Project, listing: Listing) -> Pairs:
    found, by_folder = Pairs.fromkeys(listing.videos), defaultdict(list)
    for video in listing.videos:
        by_folder[video.path.rpartition("/")[0] or "."].append(video)
    for parent in by_folder.keys() & listing.others.keys():
        beside = {file.path.rpartition("/")[2]: file for file in listing.others[parent]}
        index = SidecarIndex(beside, project.settings.narration.language)
        for video in by_folder[parent]:
            if sidecar := index.find(video.path.rpartition("/")[2]):
                found[video] = beside[sidecar]
    return found


def within_limit(found: Pairs, known: Collection[str], limit: int | None) -> Pairs:
    """The first `limit` videos, and those already in the project: a trial run must not remove any."""
    if not limit:
        return found
    numbered = enumerate(found.items())
    return {video: sidecar for n, (video, sidecar) in numbered if n < limit or video.path in known}


def gone_from(known: Mapping[str, Stored], found: Pairs) -> list[str]:
    paths = {video.path for video in found}
    return [path for path, file in known.items() if file.is_video and path not in paths]


def is_unchanged(file: FoundFile, known: Mapping[str, Stored]) -> bool:
    return known.get(file.path, ())[:3] == file


def files_to_ingest(
    project: Project, listing: Listing, known: Mapping[str, Stored], settled_only: bool
) -> Pairs:
    """`known` is what the project holds, by path."""
    source, found = project.videos, with_subtitles(project, listing)
    if isinstance(source, LocalSource):
        refuse_broken_links(source.folder, gone_from(known, found))
    if not settled_only:
        return found
    settle_s = project.settings.automation.settle_s
    arrived = settled(listing, known, lambda file: source.is_arriving(file, settle_s))
    # A new video waits for its subtitles, or Whisper would transcribe it for nothing.
    pairs = with_subtitles(project, arrived).items()
    return {video: sidecar for video, sidecar in pairs if video.path in known or sidecar == found[video]}


def refuse_broken_links(folder: Path, missing: Collection[str]) -> None:
    """A link to a drive that is not mounted must not pass for videos that were removed."""
    videos = map(PurePosixPath, missing)
    for part in sorted({part for video in videos for part in (video, *video.parents[:-1])}):
        if (link := on_disk(folder, str(part))).is_symlink() and not link.exists():
            raise ShowtellError(
                f"{link} links to {link.readlink()}, which is not there. "
                "Mount its drive, or delete the link to remove its videos."
            )
