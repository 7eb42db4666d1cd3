"""The seconds around a frame, which a video classifier needs and the shards lack."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from PIL import Image

from showtell.assets.cobe.truth import Scene
from showtell.assets.errors import ShowtellError
from showtell.assets.project import Project
from showtell.assets.store.state import State
from showtell.assets.videos.decode import jpeg_frames_at
from showtell.assets.videos.library import Video, read_library

CLIP_S = 2.0  # about what classifiers of Kinetics are trained on


@dataclass(frozen=True)
class Footage:
    project: Project | None = None  # none for a file of pictures
    made_from: list[State] = field(default_factory=list)  # the frames' shards, or what was made from them

    @cached_property
    def videos(self) -> Mapping[str, Video]:
        if not self.project:
            return {}
        return read_library(self.project.store.ancestry(self.made_from)["videos"])

    def clip(self, scene: Scene, pictures: int) -> list[Image.Image]:
        if not (self.project and (video := self.videos.get(scene.video_id))):
            raise ShowtellError(
                f"The checkpoint is crossed with a video classifier, and of {scene.video} there are only "
                "pictures. Score it on a project's videos, or cross it with a classifier of pictures."
            )
        times_s = (scene.header["time_s"] + np.linspace(-CLIP_S / 2, CLIP_S / 2, pictures)).tolist()
        file = self.project.videos.fetch(video.file)
        return [Image.open(io.BytesIO(jpeg)) for jpeg in jpeg_frames_at(file, video.info, times_s)]
