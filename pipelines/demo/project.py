"""The demo is an ordinary project: generated files, and settings that make the networks narrow."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from filelock import FileLock

from showtell.assets.errors import ShowtellError
from showtell.assets.settings.file import FILE_NAME, flatten, save_settings
from showtell.assets.store.keys import digest
from showtell.pipelines.demo.corpus import CorpusSize, write_corpus

FULL_SIZE = CorpusSize(narrated=80, test=20, labelled=30)
MARK = ".demo"  # says which draw a folder holds, and that its files may be overwritten
RCNN = {
    "levels": [3],
    "frozen_levels": 3,
    "anchor_strides": 3.0,
    "channels": 48,
    "pooled_side": 3,
    "head_width": 128,
    "short_sides": [96],
    "train_proposals": 48,
    "train_regions": 24,
    "test_proposals": 20,
}
SETTINGS: dict[str, Any] = {
    "precision": "float32",  # the precision that its settings were chosen and scored in
    "split": {"val": 0.1, "test": 0.0},  # the truth files name the test videos
    "frame_features": {"side": 56},
    "c3d": {
        "weights": "train",
        "clips": "labelled/clips.csv",
        "videos": "labelled/videos",
        "width": 8,
        "side": 32,
        "still_fade": 0.8,
        "fps": 16.0,
        "training": {"epochs": 9, "learning_rate": 1.5e-3, "validations": 2},
    },
    "epic": {
        "boxes": "labelled/boxes.csv",
        "images": "labelled/images",
        "nouns": "labelled/nouns.csv",
        "network": RCNN,
        "training": {"epochs": 3, "learning_rate": 1e-3, "validations": 1},
    },
    "detector": {"model": "epic"},
    "grounding": {
        "model": "pyramid",  # named, since a `network` alone would choose the paper's
        "annotations": "truth/moments",
        "features": ["c3d_features"],  # the actions are all motion, and stills only help it to overfit
        "pyramid": {"step_s": 0.5},  # finer than the features, since an action lasts only a few of their rows
        "network": {"clips": 24, "width": 64, "queue_size": 256, "dropout": 0.0},  # for the paper's model
        "training": {"epochs": 12, "validations": 3},
    },
    "cobe": {
        "annotations": "truth/boxes",
        "network": RCNN,
        "head": {"width": 128, "negatives": 128},
        "training": {"epochs": 3, "learning_rate": 1e-3, "validations": 2},
    },
}


def create_demo(
    folder: Path, seed: int = 0, shuffle_narration: bool = False, size: CorpusSize = FULL_SIZE
) -> None:
    """Does nothing where the demo is already, so that its results and edited settings are kept."""
    draw, mark = digest(seed, shuffle_narration), folder / MARK
    if folder.exists() and not mark.exists() and any(folder.iterdir()):
        raise ShowtellError(f"{folder} is not empty, and is not a demo. Name a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    mark.touch()
    with FileLock(folder / ".locks/demo"):
        if (folder / FILE_NAME).exists():
            if mark.read_text() != draw:
                raise ShowtellError(
                    f"{folder} holds a demo with another seed or narration. Name a new folder."
                )
            return
        mark.write_text(draw)
        write_corpus(folder, size, seed, shuffle_narration)
        engine = "detectron2" if find_spec("detectron2") else "torchvision"
        save_settings(folder, flatten(SETTINGS) | {"epic.engine": engine})  # last: it marks the demo as whole
