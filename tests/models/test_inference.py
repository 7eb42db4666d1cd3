import copy

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from transformers import AutoModelForObjectDetection

from showtell.assets.fingerprints import latest_commit
from showtell.assets.settings.schema import DETR
from showtell.models.detectors.pretrained import TransformersDetector
from showtell.models.devices import Compute
from showtell.models.inference import for_inference
from showtell.models.options import Pretrained


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    "layer, shape",
    [
        (nn.Linear(6, 5), (2, 3, 6)),
        (nn.Linear(6, 5, bias=False), (6,)),
        (nn.Linear(6, 5), (0, 6)),
        (nn.Conv2d(4, 6, 3, stride=2, padding=(2, 1), dilation=2, groups=2), (1, 4, 9, 9)),
        (nn.Conv2d(4, 6, 3, padding=1, padding_mode="reflect"), (1, 4, 9, 9)),
        (nn.Conv2d(4, 6, 3, padding="same"), (1, 4, 9, 9)),
        (nn.Conv3d(3, 4, 3, padding=1), (1, 3, 4, 5, 5)),
    ],
)
def test_a_layer_gives_what_it_gave(layer, shape, precision):
    compute, twin = Compute("cpu", precision), copy.deepcopy(layer)
    x = torch.randn(shape[::-1]).permute(*reversed(range(len(shape))))  # not contiguous
    for_inference(twin, compute)
    with torch.inference_mode(), compute.autocast():
        torch.testing.assert_close(twin(x), layer(x))


def test_detr_scores_as_published_in_float32_and_nearly_so_in_bfloat16():
    source = Pretrained(name=DETR, revision=latest_commit(DETR))
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)).resize(
        (160, 120)
    )
    published = AutoModelForObjectDetection.from_pretrained(DETR, revision=source.revision).eval()
    for precision, tolerance in (("float32", 1e-4), ("bfloat16", 0.03)):
        detector = TransformersDetector(source, 120, Compute("cpu", precision))
        with torch.inference_mode():
            outputs = published(**detector.processor(images=picture, return_tensors="pt"))
        [found] = detector.detect([picture], min_score=0)
        expected = outputs.logits[0].softmax(-1)[:, :-1].amax(-1).numpy()
        assert expected.max() > 2 * tolerance and found.scores == pytest.approx(expected, abs=tolerance)
        kinds = {layer.weight.dtype for layer in detector.model.modules() if isinstance(layer, nn.Conv2d)}
        assert getattr(torch, precision) in kinds
