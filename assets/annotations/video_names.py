"""Finds the video that an annotation means, by whichever of its names the annotation uses."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from showtell.assets.errors import ShowtellError

# Only these count as suffixes, since names hold dots of their own: "NUsG9BgSes0_210.0_360.0".
_SUFFIX = re.compile(r"\.(mp4|m4v|mov|mkv|webm|avi|ts|mts|m2ts|mpe?g|wmv|flv|ogv|3gp)$", re.IGNORECASE)


class VideoNames:
    def __init__(self, paths: Iterable[str]) -> None:
        """`paths` are relative to the library, with forward slashes."""
        self._by_path: dict[str, set[str]] = defaultdict(set)
        self._by_ending: dict[str, set[str]] = defaultdict(set)
        self._by_id: dict[str, set[str]] = defaultdict(set)
        self._folders: set[str] = set()
        for path in paths:
            whole = _plain(path)
            self._folders.update(whole.split("/")[:-1])
            for name in (whole, _SUFFIX.sub("", whole)):
                self._by_path[name].add(path)
                for ending in _endings(name):
                    self._by_ending[ending].add(path)
            self._by_id[_video_id(whole)].add(path)

    def resolve(self, name: str) -> str | None:
        paths = self.matches(name)
        if len(paths) > 1:
            raise ShowtellError(
                f"the video name {name!r} could mean {' or '.join(paths)}: write its whole path"
            )
        return paths[0] if paths else None

    def matches(self, name: str) -> list[str]:
        """The closest reading wins: the whole path, then its end, then the video's id on YouTube."""
        whole = _plain(name)
        readings = []
        for form in (whole, _SUFFIX.sub("", whole)):  # the second finds a video that was converted since
            readings += [self._by_path.get(form), self._by_ending.get(form)]
            for ending in _endings(form):  # a path from above the library, not from another of its folders
                if form.removesuffix(f"/{ending}").rpartition("/")[2] not in self._folders:
                    readings.append(self._by_path.get(ending))
        if "/" not in whole:
            video = _video_id(whole)  # the last two are for names that are as long as an id only with "v_"
            readings += map(self._by_id.get, (video, video.removeprefix("v_"), f"v_{video}"))
        return sorted(next(filter(None, readings), ()))


def _plain(name: str) -> str:
    """macOS spells accents in file names as separate marks. Case stays, since YouTube's ids differ by it."""
    return unicodedata.normalize("NFC", name.strip()).replace("\\", "/").removeprefix("./")


def _endings(path: str) -> list[str]:
    """The path "a/b/c" ends in "b/c" and in "c"."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(1, len(parts))]


def _video_id(path: str) -> str:
    """yt-dlp saves "Title [id].mp4", and ActivityNet writes "v_id"."""
    stem = _SUFFIX.sub("", path.rpartition("/")[2])
    if bracketed := re.search(r"\[([\w-]+)\]$", stem):
        return bracketed[1]
    is_bare_id = len(stem) == 11  # YouTube's ids have 11 characters, and some start with "v_" themselves
    return stem if is_bare_id else stem.removeprefix("v_")
