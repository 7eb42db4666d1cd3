"""Each preset's departures from the defaults, by dotted key."""

from typing import Any

PAPER_RCNN = {
    "backbone": "timm/resnext101_32x8d.tv_in1k",
    "channels": 256,
    "anchor_strides": 8.0,
    "head_width": 1024,
    "short_sides": [400, 480, 560, 640, 720, 800],
    "train_proposals": 2000,
    "train_regions": 512,
    "test_proposals": 1000,
}
PAPER_RCNN_TRAINING = {
    "epochs": 10,
    "max_steps": 0,
    "optimizer": "sgd",
    "learning_rate": 1e-3,
    "warmup_steps": 500,
}

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {
        "frame_features.model": "off",
        "c3d.weights": "sports1m",
        "detector.model": "epic",
        "epic.network": PAPER_RCNN,
        "epic.training": PAPER_RCNN_TRAINING,
        "grounding.text_model": "./glove.6B.300d.txt",
        "grounding.min_crop": 1.0,
        "grounding.network": {"clips": 128, "width": 512, "heads": 16, "queue_size": 50_000},
        "grounding.training": {
            "epochs": 100,
            "max_steps": 0,
            "batch_size": 6,
            "learning_rate": 5e-5,
            "warmup_steps": 0,
            "decay": "none",
            "validations": 100,
        },
        "cobe.language_model": "Salesforce/ctrl",
        "cobe.network": PAPER_RCNN,
        "cobe.training": PAPER_RCNN_TRAINING,
        "cobe.head": {
            "width": 1280,
            "negatives": 2048,
            "negatives_from": "other_classes",
            "background_logit": False,
        },
    },
}


def defaults_for(preset: str, grounding_model: str | None) -> dict[str, Any]:
    """`grounding_model` is None unless the user names one."""
    return PRESETS.get(preset, {})
