from collections.abc import Sequence

import torch
from PIL import Image
from torch import nn
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from showtell.models.detectors.boxes import Boxes
from showtell.models.devices import Compute, keep_float32
from showtell.models.inference import fold_frozen_norms, prefer_onednn
from showtell.models.model_files import load_pretrained
from showtell.models.options import Pretrained

LONGEST_SIDE = 1333
# DETR's scores swing when its ResNet's first layers are rounded, so these alone take the lower precision.
ROBUST_LAYERS = ("layer2", "layer3", "layer4")


def timm_resnet(model: nn.Module) -> nn.Module | None:
    """The backbone of DETR and its kin. Other detectors are left as they are, in float32."""
    layers = {"conv1", "bn1", "layer1", *ROBUST_LAYERS}
    return next((part for part in model.modules() if layers <= dict(part.named_children()).keys()), None)


def run_in(dtype: torch.dtype, network: nn.Module, layers: Sequence[str]) -> None:
    """The layers follow one another. The network still takes float32, and gives a list of float32 maps."""
    for name in layers:
        network.get_submodule(name).to(dtype)
    network.get_submodule(layers[0]).register_forward_pre_hook(lambda _, inputs: inputs[0].to(dtype))
    keep_float32(network)


class TransformersDetector:
    """DETR, or any other transformers detector with a fixed list of classes."""

    def __init__(self, source: Pretrained, short_side: int, compute: Compute) -> None:
        self.compute = compute
        self.processor = load_pretrained(AutoImageProcessor.from_pretrained, source)
        if self.processor.size.get("shortest_edge"):  # other models are built for one size
            self.processor.size = type(self.processor.size)(
                shortest_edge=short_side, longest_edge=LONGEST_SIDE
            )
        model = load_pretrained(AutoModelForObjectDetection.from_pretrained, source, dtype=torch.float32)
        if resnet := timm_resnet(model):
            fold_frozen_norms(resnet)
            run_in(getattr(torch, compute.precision), resnet, ROBUST_LAYERS)
        prefer_onednn(model)
        self.model = model.eval().to(compute.device, memory_format=torch.channels_last)

    @torch.inference_mode()
    def detect(self, pictures: Sequence[Image.Image], min_score: float) -> list[Boxes]:
        inputs = self.processor(images=list(pictures), return_tensors="pt").to(self.compute.device)
        outputs = self.model(**inputs)
        sizes = [(picture.height, picture.width) for picture in pictures]
        found = self.processor.post_process_object_detection(outputs, min_score, sizes)
        return [Boxes(*(one[part].cpu().numpy() for part in ("boxes", "labels", "scores"))) for one in found]
