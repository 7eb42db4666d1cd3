import pickle
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from showtell.assets.detections.detectron2_config import read_config
from showtell.models.devices import Compute
from tests.detectors import FASTER_RCNN, need_detectron2, noise, save_detectron2

PICTURES = [noise(120, 70, seed) for seed in range(2)]


def test_a_set_up_from_conda_forge_has_detectron2():
    """Or every test of it would be skipped, and CI would pass."""
    if Path(sys.prefix).name == ".venv" and Path(sys.prefix, "conda-meta").is_dir():
        import showtell.models.detectors.detectron2_import  # noqa: F401
    need_detectron2()


def load(folder, weights="model.pth", classes=3, precision="float32", changes=()):
    from showtell.models.detectors.detectron2_checkpoint import Detectron2Detector

    options = read_config("config.yaml", folder).options | dict(changes)
    return Detectron2Detector(options, folder / weights, classes, Compute("cpu", precision))


def assert_as_default_predictor(detector, config):
    from detectron2.engine import DefaultPredictor

    predictor = DefaultPredictor(config)
    for picture, ours in zip(PICTURES, detector.detect(PICTURES, 0.05), strict=True):
        theirs = predictor(np.asarray(picture)[:, :, ::-1])["instances"]
        assert len(theirs) > 5 and theirs.scores.std() > 1e-3
        assert ours.labels.tolist() == theirs.pred_classes.tolist()
        np.testing.assert_allclose(ours.corners, theirs.pred_boxes.tensor, atol=1e-3)
        np.testing.assert_allclose(ours.scores, theirs.scores, atol=1e-5)


@pytest.mark.parametrize(
    ("zoo_name", "more"),
    [
        (FASTER_RCNN, ""),
        ("COCO-Detection/retinanet_R_50_FPN_1x.yaml", "INPUT: {FORMAT: RGB}"),
        ("COCO-Detection/faster_rcnn_R_50_C4_1x.yaml", ""),
        ("Misc/cascade_mask_rcnn_R_50_FPN_1x.yaml", ""),
    ],
)
def test_a_batch_gets_the_boxes_of_detectron2s_own_predictor(tmp_path, zoo_name, more):
    config = save_detectron2(tmp_path, zoo_name, more=more)
    assert_as_default_predictor(load(tmp_path), config)
    [found] = load(tmp_path, precision="bfloat16").detect(PICTURES[:1], 0.05)
    assert found.corners.dtype == found.scores.dtype == np.float32


def as_detectron_names_it(name):
    for ours, theirs in [
        (r"^(backbone|proposal_generator\.rpn_head|roi_heads)\.(box_predictor\.)?", ""),
        (r"stem\.conv1\.norm", "res_conv1_bn"),
        (r"stem\.", ""),
        (r"\.shortcut", "_branch1"),
        (r"(?<=\d)\.conv(\d)", lambda found: f"_branch2{'abc'[int(found[1]) - 1]}"),
        (r"(\.norm|_bn)\.weight", "_bn_s"),
        (r"\.norm", "_bn"),
        (r"^conv\.", "conv_rpn."),
        ("objectness_logits", "rpn_cls_logits"),
        ("anchor_deltas", "rpn_bbox_pred"),
        (r"\.weight", "_w"),
        (r"\.bias", "_b"),
    ]:
        name = re.sub(ours, theirs, name)
    return name.replace(".", "_")


def test_the_pickles_of_both_model_zoos_load(tmp_path):
    config = save_detectron2(tmp_path, "COCO-Detection/faster_rcnn_R_50_C4_1x.yaml")
    arrays = {name: value.numpy() for name, value in torch.load(tmp_path / "model.pth")["model"].items()}
    blobs = {as_detectron_names_it(name): value for name, value in arrays.items() if "running" not in name}
    for name in ("bbox_pred_w", "bbox_pred_b"):  # Detectron has a box for the background too
        blobs[name] = np.concatenate([blobs[name][:4] + 1, blobs[name]])
    blobs["conv1_w_momentum"] = blobs["conv1_w"]
    for saved in ({"model": arrays, "__author__": "Detectron2 Model Zoo"}, {"blobs": blobs}):
        (tmp_path / "model.pkl").write_bytes(pickle.dumps(saved, 2))
        config.MODEL.WEIGHTS = str(tmp_path / "model.pkl")
        assert_as_default_predictor(load(tmp_path, "model.pkl"), config)


def test_what_does_not_fit_is_refused(tmp_path):
    save_detectron2(tmp_path, "COCO-Detection/faster_rcnn_R_101_FPN_3x.yaml")
    with pytest.raises(ValueError, match=r"a list of 4 classes: \S+cls_score.weight has the shape \[4, 16\]"):
        load(tmp_path, classes=4)
    for key, value, message in [
        ("MODEL.RESNETS.DEPTH", 50, r"res4\.6\.conv1\.weight has no place"),
        ("MODEL.RESNETS.DEPTH", 152, r"res3\.4\.conv1\.weight is missing"),
        ("MODEL.POINT_HEAD.FC_DIM", 256, "no option MODEL.POINT_HEAD.FC_DIM"),
        ("MODEL.META_ARCHITECTURE", "ProposalNetwork", "gives no boxes with classes"),
        ("MODEL.RESNETS.DEFORM_ON_PER_STAGE", [False, True, True, True], "need a GPU, and detectron2 built"),
        ("MODEL.FPN.OUT_CHANNELS", "many", "MODEL.FPN.OUT_CHANNELS"),
    ]:
        with pytest.raises(ValueError, match=message):
            load(tmp_path, changes={key: value})
