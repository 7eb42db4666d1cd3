from pathlib import Path

from huggingface_hub import hf_hub_download

from showtell.models.options import Pretrained


def model_file(source: Pretrained, name: str) -> Path:
    if source.revision is None:
        return Path(source.name) / name
    return Path(hf_hub_download(source.name, name, revision=source.revision))
