"""Fetches and opens other people's weights. No code from a model's files is ever run."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import constants, hf_hub_download, snapshot_download

from showtell.models.options import Pretrained

# transformers takes a file that failed to download for one that the model lacks, and goes on with defaults.
WEIGHTS = "model.safetensors"
FETCHED_FIRST = [WEIGHTS, "*.json", "*.txt", "*.model", "*.spm", "*.codes", "*.tiktoken", "vocab.*"]
NOT_PLAIN = "it is not a file of plain tensors, so it is not loaded"

# Set to years, to mean no limit, it overflows the hub's client. That can wait for 24 days.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)


@contextmanager
def downloading() -> Iterator[None]:
    """Raises any failure as an OSError of one line. The hub's client lets those of its libraries through."""
    try:
        yield
    except Exception as error:
        raise OSError(f"the download failed ({cause_of(error)})") from error


@contextmanager
def opening() -> Iterator[None]:
    """Raises any failure as a ValueError of one line. A damaged file can cause nearly any exception."""
    try:
        yield
    except pickle.UnpicklingError as error:  # torch's own message advises loading it unsafely
        raise ValueError(NOT_PLAIN) from error
    except Exception as error:
        needs_code = "trust_remote_code" in str(error)
        raise ValueError(
            "it needs code of its own, which is never run" if needs_code else cause_of(error)
        ) from error


def cause_of(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def model_file(source: Pretrained, name: str) -> Path:
    if source.revision is None:
        return Path(source.name) / name
    with downloading():
        return Path(hf_hub_download(source.name, name, revision=source.revision))


def load_pretrained(load: Callable[..., Any], source: Pretrained, **options: Any) -> Any:
    """`load` is a `from_pretrained` of transformers, which reads .bin files as plain tensors only."""
    if source.revision:
        with downloading():
            folder = snapshot_download(
                source.name, revision=source.revision, allow_patterns=FETCHED_FIRST, ignore_patterns="*/*"
            )
        # Or transformers asks the hub for optional files, which takes minutes without a network.
        options["local_files_only"] = (Path(folder) / WEIGHTS).exists()
    with opening():
        # Left unsaid, transformers would ask on the terminal whether to run the model's own code.
        return load(source.name, revision=source.revision, trust_remote_code=False, **options)


def read_tensors(path: Path) -> Any:
    """A .safetensors file, or one from `torch.save` that holds only tensors and plain containers."""
    import safetensors.torch  # here, since reading a model's config needs no torch
    import torch

    with opening():
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True)
