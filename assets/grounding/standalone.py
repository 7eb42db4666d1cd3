"""A grounding checkpoint that is opened by its path, with no project."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from showtell.assets.errors import BadFile, ShowtellError
from showtell.assets.fingerprints import fingerprint
from showtell.assets.fitting import WEIGHTS
from showtell.assets.grounding.portable import FeatureMaker
from showtell.assets.search.limits import check_query
from showtell.assets.videos.probe import probe
from showtell.models.checkpoints import unpack
from showtell.models.devices import choose_compute
from showtell.models.grounding.loading import load_grounder
from showtell.models.grounding.timeline import Features, Timeline
from showtell.models.options import Pretrained

AnyPath = str | PathLike[str]


class Span(NamedTuple):
    start_s: float
    end_s: float
    score: float  # from 0 to 1, and comparable within one video


class MomentFinder:
    """Finds the moment in a video that a sentence describes. Bad input raises `ShowtellError`."""

    def __init__(self, file: Path, device: str, local_models: list[Path]) -> None:
        self.file, self.local_models = file, local_models
        try:
            weights = file.read_bytes()
            card = unpack(weights)[1]
            if not {"features", "text_model"} <= card.keys():
                raise ValueError("it is not a grounding checkpoint")
            compute = choose_compute(device, card.get("precision", "auto"))
            self.grounder = load_grounder(weights, compute, self.locate)
            self.maker = FeatureMaker(weights, compute, self.locate, self.from_store)
        except (OSError, ValueError, RuntimeError) as error:
            raise ShowtellError(f"Cannot load {file}: {error}") from error

    @classmethod
    def load(cls, checkpoint: AnyPath, device: str = "auto", local_models: Iterable[AnyPath] = ()) -> Self:
        """`checkpoint` is a model.safetensors, or the folder that holds it.

        `local_models` are the files or folders of any text model or image encoder that came from disk and has
        moved. Each is recognised by its content.
        """
        path = Path(checkpoint).expanduser().resolve()
        moved = [Path(model).expanduser() for model in local_models]
        return cls(path / WEIGHTS if path.is_dir() else path, device, moved)

    def locate(self, model: Pretrained) -> Pretrained:
        if model.revision:
            return model
        nearby = (folder / Path(model.setting).expanduser() for folder in self.file.parents)
        for path in (*self.local_models, Path(model.name), *nearby):
            if path.exists() and fingerprint(path) == model.identity:
                return model.model_copy(update={"name": str(path)})
        raise ShowtellError(
            f"The checkpoint needs {model.setting}, which has moved or changed. Name it in `local_models`."
        )

    def from_store(self, location: str) -> bytes:
        for path in (folder / location for folder in self.file.parents):
            if path.is_file():
                return path.read_bytes()
        raise ShowtellError(
            f"This checkpoint does not carry its C3D. Open it in its store, beside {location}."
        )

    def watch(self, video: AnyPath) -> Timeline:
        """The video's features, to ask several sentences of. This is the slow part."""
        path = Path(video).expanduser()
        if not path.is_file():
            raise ShowtellError(f"There is no file {path}.")
        try:
            info = probe(path)
            return Timeline(self.maker.features(path, info), info.duration_s)
        except BadFile as error:
            raise ShowtellError(f"Cannot read {path}. {error}") from error

    def from_features(self, vectors: np.ndarray, duration_s: float) -> Timeline:
        """For a checkpoint that was trained on ready-made features: [rows, width], evenly over the video."""
        width = self.grounder.card["video_width"]
        if (
            vectors.ndim != 2
            or vectors.shape[1] != width
            or not len(vectors)
            or not np.isfinite(vectors).all()
        ):
            raise ShowtellError(f"The features must be finite and [rows, {width}], and are {vectors.shape}.")
        if not 0 < duration_s < np.inf:
            raise ShowtellError(f"The duration must be a positive number of seconds, and is {duration_s}.")
        return Timeline([Features.evenly(vectors.astype(np.float16), duration_s)], duration_s)

    def ground(self, video: AnyPath | Timeline, sentence: str) -> list[Span]:
        """Up to ten moments, best first. `video` is a file, or what `watch` or `from_features` gave."""
        check_query(sentence)
        [guesses] = self.grounder.ground(
            video if isinstance(video, Timeline) else self.watch(video), [sentence]
        )
        return [Span(*guess) for guess in guesses]
