"""Each preset's departures from the defaults, by dotted key."""

from typing import Any, get_args

from showtell.assets.settings.grounding import Grounding
from showtell.models.options import PaperVariant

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

PAPER_GROUNDING = {
    "frame_features.model": "off",
    "c3d.weights": "sports1m",
    "grounding.model": "paper",
    "grounding.text_model": "./glove.6B.300d.txt",
}

PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "tacos": PAPER_GROUNDING,
    "activitynet": PAPER_GROUNDING,
    "paper": {
        **PAPER_GROUNDING,
        "detector.model": "epic",
        "epic.network": PAPER_RCNN,
        "epic.training": PAPER_RCNN_TRAINING,
        "cobe.language_model": "Salesforce/ctrl",
        "cobe.unnamed": "background",
        # detectron2's COCO-Detection/faster_rcnn_X_101_32x8d_FPN_3x
        "cobe.network": PAPER_RCNN | {"backbone": "./model_final_68b088.pkl"},
        # The paper names no decay of the rate or the weights, so these are Detectron's.
        "cobe.training": PAPER_RCNN_TRAINING | {"batch_size": 64, "decay": "steps", "weight_decay": 1e-4},
        "cobe.head": {
            "width": 1280,
            "negatives": 2048,
            "negatives_from": "other_classes",
            "background_logit": False,
        },
    },
}

# How the paper's model and its variants are sized and trained. Each recipe gives the whole schedule, since
# the defaults of `Grounding` may be another model's.
LAPTOP = {
    "grounding.training": {
        "epochs": 10,
        "max_steps": 20_000,
        "batch_size": 16,
        "optimizer": "adamw",
        "learning_rate": 3e-3,
        "weight_decay": 0.1,
        "warmup_steps": 30,
        "decay": "cosine",
        "validations": 5,
        "seed": 0,
    },
}
TACOS = {
    "grounding.min_crop": 1.0,
    "grounding.network": {
        "clips": 128,
        "width": 512,
        "heads": 16,
        "position_period": 194.0,
        "dropout": 0.1,
        "feature_noise": 0.0,
        "queue_size": 50_000,
    },
    "grounding.training": {
        "epochs": 100,
        "max_steps": 0,
        "batch_size": 6,
        "optimizer": "adamw",
        "learning_rate": 5e-5,
        "weight_decay": 0.0,
        "warmup_steps": 0,
        "decay": "none",
        "validations": 100,
        "seed": 0,
    },
}
ACTIVITYNET = TACOS | {
    "grounding.network.clips": 32,
    "grounding.network.heads": 32,
    "grounding.network.position_period": 116.0,
    "grounding.network.boundary_plateau": 0.6,
    "grounding.network.nms_iou": 0.51,
    "grounding.network.loss_weights": {"match": 10.0, "word": 0.25, "vtc": 0.25},
    "grounding.training.epochs": 51,
    "grounding.training.batch_size": 64,
    "grounding.training.validations": 51,
}
RECIPES: dict[str, dict[str, Any]] = {
    "default": LAPTOP,
    "paper": TACOS,
    "tacos": TACOS,
    "activitynet": ACTIVITYNET,
}

# MSAT is another paper's model, with settings of its own. These go on top of the recipe.
MSAT_LAPTOP = {"grounding.network.blocks": 6}
MSAT_TACOS = MSAT_LAPTOP | {
    "grounding.network.heads": 32,
    "grounding.network.loss_weights": {"stage": 0.3, "offset": 1.0, "match": 200.0, "word": 0.25},
    "grounding.training.epochs": 100,
    "grounding.training.batch_size": 16,
    "grounding.training.learning_rate": 1e-4,
    "grounding.training.validations": 100,
}
MSAT_ACTIVITYNET = MSAT_TACOS | {
    "grounding.network.heads": 16,
    "grounding.network.loss_weights": {"stage": 0.4, "offset": 1.0, "match": 10.0, "word": 0.1},
}
MSAT: dict[str, dict[str, Any]] = {
    "default": MSAT_LAPTOP,
    "paper": MSAT_TACOS,
    "tacos": MSAT_TACOS,
    "activitynet": MSAT_ACTIVITYNET,
}


def defaults_for(preset: str, grounding_model: str | None) -> dict[str, Any]:
    """`grounding_model` is None unless the user names one. Where keys overlap, the later one counts."""
    if preset not in PRESETS:
        return {}  # validation names the fault
    defaults = PRESETS[preset]
    model = grounding_model or defaults.get("grounding.model", Grounding().model)
    if model not in get_args(PaperVariant):
        return defaults
    return defaults | RECIPES[preset] | (MSAT[preset] if model == "msat" else {})
