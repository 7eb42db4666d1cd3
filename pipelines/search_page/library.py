"""The videos that the page may show. A request names one by its id, and never by a path."""

import dataclasses
import io
import zipfile
from collections.abc import Mapping
from functools import cached_property
from threading import Lock

from PIL import Image

from showtell.assets.errors import Damaged, ShowtellError
from showtell.assets.frames.archive import read_jpegs
from showtell.assets.project import Project
from showtell.assets.report_summary import PAGE
from showtell.assets.sheets import as_jpeg
from showtell.assets.store.folder import Folder, Row
from showtell.assets.store.state import State
from showtell.assets.videos.decode import jpeg_frames_at
from showtell.assets.videos.library import Video, read_library
from showtell.assets.videos.pictures import count_times
from showtell.assets.videos.sources import LocalSource

THUMBNAIL_SIDE = 480


class NotFound(ShowtellError):
    pass


class Library:
    """The project as it was at one time. Each asset is read when it is first needed."""

    def __init__(self, project: Project) -> None:
        # With a store of its own, since a store holds on to every state that it ever opened.
        self.project = dataclasses.replace(project)
        self.store = self.project.store
        self.states: dict[str, State | None] = {}
        videos = self.state("videos")
        self.videos = {row["id"]: row for row in videos.folder.read_rows()} if videos else {}
        self.decoding = Lock()

    def state(self, asset: str) -> State | None:
        """None while it is off or has not been made."""
        if asset not in self.states:
            self.states[asset] = self.store.current(asset)
        return state if (state := self.states[asset]) and not state.record.off else None

    def is_outdated(self) -> bool:
        # A store opens each state once.
        return any(self.store.current(asset) is not state for asset, state in list(self.states.items()))

    @cached_property
    def hours(self) -> float:
        return sum(row["duration_s"] for row in self.videos.values()) / 3600

    @cached_property
    def files(self) -> Mapping[str, Video]:
        """Slower to read than `videos`, and needed only to play one."""
        return read_library(videos) if (videos := self.state("videos")) else {}

    def about(self, video_id: str) -> Row:
        if not (row := self.videos.get(video_id)):
            raise NotFound("The library has no such video.")
        return {"video_id": video_id} | {key: row[key] for key in ("video", "duration_s", "width", "height")}

    def video(self, video_id: str) -> Video:
        return self.files[self.about(video_id)["video_id"]]

    def frame(self, video_id: str, second: int) -> bytes:
        """A JPEG. Past the end, the last."""
        about, frames = self.about(video_id), self.state("frames")
        second = min(second, count_times(about["duration_s"], 1) - 1)
        if frames and video_id in frames.finished:
            # Not by `result_of`, which would read the whole archive. Each frame has its own checksum.
            try:
                [jpeg] = read_jpegs(self.store.result("frames", frames.finished[video_id].key), [second])
            except (FileNotFoundError, zipfile.BadZipFile, KeyError) as error:
                raise Damaged(f"The frames of {about['video']} are damaged. Run `showtell run`.") from error
            return jpeg
        if not isinstance(self.project.videos, LocalSource):  # each thumbnail would download a whole video
            raise NotFound(f"{about['video']} has no frames yet. Run `showtell run --select frames`.")
        video = self.video(video_id)
        with self.decoding:
            [jpeg] = jpeg_frames_at(self.project.videos.fetch(video.file), video.info, [second])
        return jpeg

    def thumbnail(self, video_id: str, second: int) -> bytes:
        picture = Image.open(io.BytesIO(jpeg := self.frame(video_id, second)))
        if max(picture.size) <= THUMBNAIL_SIDE:
            return jpeg
        picture.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE), reducing_gap=1)
        return as_jpeg(picture)

    def report(self, model: str) -> Folder | None:
        """The folder that holds a model's report page."""
        state = self.state(f"{model}_report")
        return result if state and (result := self.store.result_of(state)).has(PAGE) else None

    def gaps_in(self, asset: str) -> list[str]:
        """Says how many videos an asset lacks, since no result can come from them."""
        if not (state := self.state(asset)):
            return []
        if not (absent := self.videos.keys() - state.finished.keys()):
            return []
        stages = self.store.ancestry([state]).values()  # one that is set aside never reaches the later stages
        failed = {video for stage in stages for video in absent & stage.set_aside}
        remedies = (absent - failed, "`showtell run` adds them"), (failed, "`showtell status` says why")
        return [
            f"{asset} lacks {len(lacking):,} of the {len(self.videos):,} videos. {remedy}."
            for lacking, remedy in remedies
            if lacking
        ]


class Libraries:
    """Keeps up with ingest. Any thread may ask."""

    def __init__(self, project: Project) -> None:
        self.latest, self.turn = Library(project), Lock()

    def current(self) -> Library:
        with self.turn:
            if self.latest.is_outdated():
                self.latest = Library(self.latest.project)
            return self.latest

    def holding(self, video_id: str) -> Library:
        """Spares the store a look for each thumbnail: the query that named the video has just had one."""
        return self.latest if video_id in self.latest.videos else self.current()
