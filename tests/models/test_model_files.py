"""Models whose files would make a folder if anything in them were run."""

import json
import os
from pathlib import Path

import pytest
import torch
from huggingface_hub import get_session, hf_hub_download
from transformers import BertConfig, DetrConfig, ResNetConfig, ViTConfig, ViTImageProcessor, WhisperConfig

from showtell.models.detectors.backbone import ResNetLevels
from showtell.models.detectors.pretrained import TransformersDetector
from showtell.models.devices import Compute
from showtell.models.image_encoder import ImageEncoder
from showtell.models.options import Pretrained, RcnnShape
from showtell.models.speech import Transcriber
from showtell.models.text_encoders import TransformerWords
from tests.models.detectors.test_detectron2_files import Call

LOADERS = {
    "image encoder": (
        lambda source: ImageEncoder(source, 32, Compute()),
        lambda: ViTConfig(num_hidden_layers=1),
    ),
    "detector": (
        lambda source: TransformersDetector(source, 32, Compute()),
        lambda: DetrConfig(backbone_config=ResNetConfig()),
    ),
    "words": (lambda source: TransformerWords(source, Compute()), lambda: BertConfig(num_hidden_layers=1)),
    "speech": (lambda source: Transcriber(source.name, None, "en", Compute()), WhisperConfig),
}
AUTO_CLASSES = ("AutoConfig", "AutoModel", "AutoModelForObjectDetection", "AutoTokenizer")


@pytest.mark.parametrize("kind", LOADERS)
def test_a_bin_file_is_not_run(tmp_path, kind):
    load, config = LOADERS[kind]
    config().save_pretrained(tmp_path)
    ViTImageProcessor().save_pretrained(tmp_path)
    torch.save({"w": Call(os.mkdir, (str(tmp_path / "ran"),))}, tmp_path / "pytorch_model.bin")
    with pytest.raises(ValueError, match=r"plain tensors|Could not load model"):
        load(Pretrained(name=str(tmp_path)))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kind", LOADERS)
def test_a_models_own_code_is_not_run_even_for_a_user_who_would_say_yes(tmp_path, monkeypatch, kind):
    monkeypatch.setattr("builtins.input", lambda question: "y")
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    (tmp_path / "own.py").write_text(f"import os\nos.mkdir({str(tmp_path / 'ran')!r})\nclass Own: pass\n")
    config = {"model_type": "own", "auto_map": dict.fromkeys(AUTO_CLASSES, "own.Own")}
    (tmp_path / "config.json").write_text(json.dumps(config))
    ViTImageProcessor().save_pretrained(tmp_path)
    with pytest.raises(ValueError, match=r"code of its own|instantiate the backend tokenizer"):
        LOADERS[kind][0](Pretrained(name=str(tmp_path)))
    assert not (tmp_path / "ran").exists()


def test_a_card_cannot_send_timm_to_other_files(tmp_path):
    with pytest.raises(ValueError, match="no architecture"):
        ResNetLevels(f"local-dir:{tmp_path}", RcnnShape())


def test_a_model_that_was_fetched_once_loads_without_a_request(monkeypatch):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    source = Pretrained(name=name, revision=Path(hf_hub_download(name, "config.json")).parent.name)
    TransformerWords(source, Compute())
    monkeypatch.setattr(
        get_session(), "send", lambda request, **options: pytest.fail(f"asked for {request.url}")
    )
    assert TransformerWords(source, Compute()).width == 384
