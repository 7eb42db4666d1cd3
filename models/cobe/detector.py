"""The network together with its language model: pictures and (noun, context) tuples in, boxes out."""

from collections.abc import Sequence
from typing import Self

import torch
from PIL import Image
from torch import Tensor

from showtell.models.checkpoints import Card, Locate, unpack
from showtell.models.cobe.network import CobeNetwork
from showtell.models.detectors.backbone import ResNetLevels
from showtell.models.detectors.boxes import Boxes
from showtell.models.detectors.pictures import run_scaled, scale_picture
from showtell.models.devices import Compute
from showtell.models.options import CobeHead, Pretrained, RcnnShape
from showtell.models.text_encoders import load_word_encoder

PROMPTS_AT_ONCE = 256


class CobeDetector:
    def __init__(self, card: Card, compute: Compute) -> None:
        """The card gives `architecture`, `shape`, `head` and `language_model`."""
        self.card, self.compute, self.shape = card, compute, RcnnShape(**card["shape"])
        self.encoder = load_word_encoder(Pretrained(**card["language_model"]), compute)
        self.resnet = ResNetLevels(card["architecture"], self.shape)
        network = CobeNetwork(self.resnet, self.shape, CobeHead(**card["head"]), self.encoder.width)
        self.network = network.to(compute.device).eval()

    @classmethod
    def load(cls, checkpoint: bytes, compute: Compute, locate: Locate = lambda model: model) -> Self:
        weights, card = unpack(checkpoint)
        card["language_model"] = locate(Pretrained(**card["language_model"])).model_dump()
        detector = cls(card, compute)
        detector.network.load_state_dict(weights)
        return detector

    @torch.no_grad()
    def embed_tuples(self, tuples: Sequence[tuple[str, str]]) -> Tensor:
        """The noun's vector in "the <context> <noun>". The context leads, so a causal model sees it too."""
        prompts = [f"the {context} {noun}".lower().split() for noun, context in tuples]
        states = [
            state
            for first in range(0, len(prompts), PROMPTS_AT_ONCE)
            for state in self.encoder.encode(prompts[first : first + PROMPTS_AT_ONCE])
        ]
        nouns = [state[-len(noun.split()) :].mean(0) for state, (noun, _) in zip(states, tuples, strict=True)]
        return self.network.embed_words(torch.stack(nouns).to(self.compute.device))

    def detect(self, pictures: Sequence[Image.Image], tuples: Tensor) -> list[Boxes]:
        """Labels are rows of `tuples`, which comes from `embed_tuples`."""
        short_side = self.shape.short_sides[-1]
        return run_scaled(lambda scaled: self.network(scaled, tuples), pictures, short_side, self.compute)

    @torch.no_grad()
    def embed_boxes(self, picture: Image.Image, corners: Sequence[Sequence[float]]) -> Tensor:
        """[boxes, width] on the CPU. The corners are in the picture's pixels."""
        pixels, growth = scale_picture(picture, self.shape.short_sides[-1])
        regions = (torch.tensor(corners) * growth).to(self.compute.device)
        with self.compute.autocast():
            images, features = self.network.features_of([pixels.to(self.compute.device)])
            return self.network.embed_regions(features, [regions], images.image_sizes)[0].cpu()
