"""Tiny detectors of the real classes, with random weights, saved as their makers save them."""

import string

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

NARROW = """\
MODEL:
  PIXEL_STD: [57.4, 57.1, 58.4]
  RESNETS: {STEM_OUT_CHANNELS: 8, RES2_OUT_CHANNELS: 8, WIDTH_PER_GROUP: 2}
  FPN: {OUT_CHANNELS: 8}
  RPN: {POST_NMS_TOPK_TEST: 20}
  ROI_BOX_HEAD: {FC_DIM: 16}
  ROI_MASK_HEAD: {CONV_DIM: 8}
  RETINANET: {NUM_CONVS: 1, PRIOR_PROB: 0.2, TOPK_CANDIDATES_TEST: 10}
INPUT: {MIN_SIZE_TEST: 64, MAX_SIZE_TEST: 90}
"""
FASTER_RCNN = "COCO-Detection/faster_rcnn_R_50_FPN_3x.yaml"


def need_detectron2():
    module = pytest.importorskip(
        "detectron2", reason="DETECTRON2 IS UNTESTED: it comes from conda-forge only"
    )
    import showtell.models.detectors.detectron2_import  # noqa: F401

    return module


def noise(width, height, seed=0):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8))


def save_detectron2(folder, zoo_name=FASTER_RCNN, classes=3, more=""):
    """Writes config.yaml and model.pth. Gives the configuration as detectron2 itself reads it."""
    zoo = need_detectron2().__path__[0] + "/model_zoo/configs"
    from detectron2.checkpoint import DetectionCheckpointer
    from detectron2.config import get_cfg
    from detectron2.modeling import build_model

    (folder / "narrow.yaml").write_text(f"_BASE_: {zoo}/{zoo_name}\n{NARROW}")
    (folder / "config.yaml").write_text(f"_BASE_: narrow.yaml\n{more}")
    config = get_cfg()
    config.merge_from_file(str(folder / "config.yaml"))
    config.MODEL.DEVICE, config.MODEL.WEIGHTS = "cpu", str(folder / "model.pth")
    config.MODEL.ROI_HEADS.NUM_CLASSES = config.MODEL.RETINANET.NUM_CLASSES = classes
    torch.manual_seed(0)
    model = build_model(config)
    for name, parameter in model.named_parameters():
        if "cls_score.weight" in name or "bbox_pred.weight" in name:
            parameter.data *= 10  # so that scores and boxes depend on the pixels
    DetectionCheckpointer(model, str(folder)).save("model")
    return config


def save_owl(folder, family="Owlv2"):
    """`family` is Owlv2 or OwlViT. Gives the model and its processor."""
    letters = [*string.ascii_lowercase, *(f"{letter}</w>" for letter in string.ascii_lowercase)]
    tokens = ["!", *letters, "<|startoftext|>", "<|endoftext|>"]
    tokenizer = transformers.CLIPTokenizer(
        vocab={token: n for n, token in enumerate(tokens)}, merges=[], pad_token="!", model_max_length=24
    )
    tower = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = {"vocab_size": len(tokens), "max_position_embeddings": 24}
    text |= {"bos_token_id": len(tokens) - 2, "eos_token_id": len(tokens) - 1}
    config = getattr(transformers, f"{family}Config")(
        text_config=tower | text,
        vision_config=tower | {"image_size": 64, "patch_size": 16},
        projection_dim=16,
    )
    torch.manual_seed(0)
    model = getattr(transformers, f"{family}ForObjectDetection")(config).eval()
    for parameter in [*model.box_head.parameters(), *model.class_head.parameters()]:
        parameter.data.normal_(std=0.1)  # the default would saturate every score and box
    images = getattr(transformers, f"{family}ImageProcessor")(size={"height": 64, "width": 64})
    processor = getattr(transformers, f"{family}Processor")(images, tokenizer)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor
