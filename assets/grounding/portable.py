"""What a checkpoint carries so that it can be used with no project, and the features computed from that."""

import io
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from showtell.assets.errors import ShowtellError
from showtell.assets.fitting import WEIGHTS
from showtell.assets.frame_features.extract import GROUP
from showtell.assets.settings.schema import Frames
from showtell.assets.step import Step
from showtell.assets.videos.decode import clips, jpeg_frames
from showtell.assets.videos.probe import VideoInfo
from showtell.models.c3d import C3D, ClipEncoder
from showtell.models.checkpoints import Card, Locate, pack_tensors, unpack
from showtell.models.devices import Compute
from showtell.models.grounding.grounder import Grounder
from showtell.models.grounding.loading import C3D_FILE
from showtell.models.grounding.timeline import Features
from showtell.models.image_encoder import ImageEncoder
from showtell.models.options import Pretrained

COMMIT_LENGTH = 40  # a local model's hash has 32 characters

Rows = Iterator[tuple[list[float], np.ndarray]]  # some times in seconds, and their vectors


def pack_portable(step: Step, grounder: Grounder, features: Mapping[str, Any]) -> bytes:
    """`features` are the shards' recipes. C3D goes along whole, since it may exist nowhere else."""
    tensors, card = dict(grounder.network.state_dict()), grounder.card | {"features": features}
    card["precision"] = step.settings.precision
    frames = step.store.ancestry(list(step.inputs.values())).get("frames")
    if frames and "frame_features" in features:
        card["jpeg_quality"] = frames.record.settings["frames.jpeg_quality"]
    for location in features.get("c3d_features", {}).get("models", ()):
        if (c3d := step.store.root / location).intact():
            tensors[C3D_FILE] = torch.frombuffer(bytearray(c3d.read(WEIGHTS)), dtype=torch.uint8)
    return pack_tensors(tensors, card)


class FeatureMaker:
    """Computes a video's features as they were computed for a checkpoint's shards."""

    def __init__(
        self, checkpoint: bytes, compute: Compute, locate: Locate, from_store: Callable[[str], bytes]
    ) -> None:
        """`from_store` reads a path within the store, for a checkpoint that does not carry its C3D."""
        tensors, card = unpack(checkpoint)
        self.card: Card = card
        self.carried, self.recipes = tensors.get(C3D_FILE), card["features"]
        self.compute, self.locate, self.from_store = compute, locate, from_store

    @cached_property
    def image_encoder(self) -> ImageEncoder:
        recipe = self.recipes["frame_features"]
        [(name, identity)] = recipe["models"].items()
        revision = identity if len(identity) == COMMIT_LENGTH else None
        model = self.locate(Pretrained(name=name, revision=revision, setting=name, identity=identity))
        return ImageEncoder(model, recipe["settings"]["frame_features.side"], self.compute)

    @cached_property
    def clip_encoder(self) -> ClipEncoder:
        [location] = self.recipes["c3d_features"]["models"]
        carried = self.carried
        weights = self.from_store(f"{location}/{WEIGHTS}") if carried is None else carried.numpy().tobytes()
        return ClipEncoder(C3D.load(weights), self.compute)

    def frame_rows(self, video: Path, info: VideoInfo) -> Rows:
        jpegs = jpeg_frames(video, info, self.card.get("jpeg_quality", Frames().jpeg_quality))
        for group in batched(enumerate(jpegs), GROUP):
            pictures = (Image.open(io.BytesIO(jpeg)).convert("RGB") for _, jpeg in group)
            yield [float(second) for second, _ in group], self.image_encoder.encode(pictures)

    def clip_rows(self, video: Path, info: VideoInfo) -> Rows:
        settings, side = self.recipes["c3d_features"]["settings"], self.clip_encoder.c3d.shape.side
        for clip in clips(video, info, settings["c3d.fps"], side, settings["c3d.stride"]):
            yield [(clip.start_s + clip.end_s) / 2], self.clip_encoder.encode([clip.pixels])

    def features(self, video: Path, info: VideoInfo) -> list[Features]:
        """Of each kind that the checkpoint reads, in its order, and in float16 as in the store."""
        makers, found = {"frame_features": self.frame_rows, "c3d_features": self.clip_rows}, []
        if not self.recipes.keys() <= makers.keys():
            raise ShowtellError(
                "This checkpoint was trained on ready-made features, so it cannot compute them from a video."
            )
        for kind in sorted(self.recipes):
            try:
                times_s, vectors = zip(*makers[kind](video, info), strict=True)
            except (OSError, ValueError) as error:
                raise ShowtellError(f"Cannot compute {kind}: {error}") from error
            found.append(Features(np.concatenate(times_s), np.concatenate(vectors).astype(np.float16)))
        return found
