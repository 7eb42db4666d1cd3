import tempfile
from http.client import HTTPException
from pathlib import Path

from showtell.assets.errors import ShowtellError
from showtell.assets.fingerprints import fingerprint
from showtell.assets.fitting import save_weights, summarize_training
from showtell.assets.stage import Outcome
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.videos.library import BEYOND_LIMIT

SPORTS1M_URL = (
    "https://download.openmmlab.com/mmaction/recognition/c3d/c3d_sports1m_pretrain_20201016-dcc47ddc.pth"
)
SPORTS1M_SHA256 = "dcc47ddcdc7dd62eabc24bc70491b47c82b3b1045b864c52f6bdb669243dfcff"


def obtain(step: Step) -> Outcome:
    settings = step.settings.c3d
    if settings.weights == "train":
        # The library is no part of the key, so arrivals do not change the features of every video.
        labels = fingerprint(step.project.path(settings.clips))
        # Weights fitted on a part of the library, in a trial run, must not stay pinned.
        trial = not settings.videos and step.inputs["videos"].record.metadata[BEYOND_LIMIT] > 0
        identity = step.key(labels, settings.model_dump(mode="json", exclude={"clips", "stride"}), trial)
    elif settings.weights == "sports1m":
        identity = SPORTS1M_SHA256
    else:
        identity = fingerprint(step.project.path(settings.weights))
    step.models[f"C3D ({settings.weights})"] = identity

    def work(result: Folder) -> Facts:
        if settings.weights == "train":
            from showtell.assets.c3d_weights.fit import fit

            return fit(step, result)
        if settings.weights != "sports1m":
            return convert(step.project.path(settings.weights), result)
        with tempfile.TemporaryDirectory() as scratch:
            return convert(download(Path(scratch) / "c3d.pth"), result)

    return step.refresh_whole(step.key(identity), work, summarize_training(step))


def download(path: Path) -> Path:
    from torch.hub import download_url_to_file

    try:
        download_url_to_file(SPORTS1M_URL, str(path), hash_prefix=SPORTS1M_SHA256)
    except (OSError, HTTPException, RuntimeError) as error:
        remedy = "Run again, or fetch it some other way and set c3d.weights to the file."
        raise ShowtellError(f"Cannot download {SPORTS1M_URL}: {error}. {remedy}") from error
    return path


def convert(path: Path, result: Folder) -> Facts:
    from showtell.models.c3d import read_published

    try:
        c3d = read_published(path)
    except (ValueError, RuntimeError) as error:
        raise ShowtellError(f"Cannot load C3D weights from {path}: {error}") from error
    save_weights(result, c3d, {"shape": c3d.shape.model_dump()})
    return {"feature width": c3d.width}
