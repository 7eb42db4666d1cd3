"""OWL-ViT and OWLv2, which find whatever classes they are told the names of."""

from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor
from torchvision.ops import box_convert, clip_boxes_to_image, nms
from transformers import AutoImageProcessor, AutoModelForZeroShotObjectDetection, AutoTokenizer

from showtell.models.detectors.boxes import Boxes
from showtell.models.devices import Compute
from showtell.models.inference import for_inference
from showtell.models.model_files import load_pretrained
from showtell.models.options import Pretrained

PROMPT = "a photo of a {}"
SAME_OBJECT_IOU = 0.5
MOST_PER_CLASS = 50  # in one picture
TEXT_BATCH = 256


class OpenVocabularyDetector:
    def __init__(self, source: Pretrained, classes: Sequence[str], compute: Compute) -> None:
        self.compute = compute
        self.processor = load_pretrained(AutoImageProcessor.from_pretrained, source)
        load = AutoModelForZeroShotObjectDetection.from_pretrained
        self.model = load_pretrained(load, source, dtype=torch.float32).eval().to(compute.device)
        self.queries = self.encode(source, classes)
        for_inference(getattr(self.model, self.model.config.model_type).vision_model, compute)

    @torch.inference_mode()
    def encode(self, source: Pretrained, classes: Sequence[str]) -> Tensor:
        """[classes, width]. The model's own `forward` would encode them again for every picture."""
        tokenizer = load_pretrained(AutoTokenizer.from_pretrained, source)
        length = self.model.config.text_config.max_position_embeddings
        prompts = [PROMPT.format(name.replace("_", " ")) for name in classes]
        tokens = tokenizer(prompts, padding="max_length", truncation=True, max_length=length)
        ids, masks = (
            torch.tensor(tokens[part], device=self.compute.device).split(TEXT_BATCH)
            for part in ("input_ids", "attention_mask")
        )
        towers = getattr(self.model, self.model.config.model_type)
        batches = (towers.get_text_features(*batch) for batch in zip(ids, masks, strict=True))
        return torch.cat([batch.pooler_output for batch in batches])

    @torch.inference_mode()
    def detect(self, pictures: Sequence[Image.Image], min_score: float) -> list[Boxes]:
        pixels = self.processor(images=list(pictures), return_tensors="pt").pixel_values
        with self.compute.autocast():
            grid = self.model.image_embedder(pixels.to(self.compute.device))[0]
        grid = grid.float()  # [pictures, rows, columns, width]; bfloat16 would round the boxes
        patches = grid.flatten(1, 2)
        scores = self.model.class_predictor(patches, self.queries[None])[0].sigmoid().cpu()
        shares = box_convert(self.model.box_predictor(patches, grid), "cxcywh", "xyxy").cpu()
        return [
            best_of_each_class(shares[n] * self.extent(picture), scores[n], picture.size, min_score)
            for n, picture in enumerate(pictures)
        ]

    def extent(self, picture: Image.Image) -> Tensor:
        """[4]: the pixels that the network's input spans.

        OWL-ViT squeezes the picture to a square. OWLv2 pads it to one, at the right or the bottom.
        """
        is_padded = self.model.config.model_type == "owlv2" and self.processor.do_pad
        return torch.tensor([max(picture.size)] * 4 if is_padded else picture.size * 2)


def best_of_each_class(corners: Tensor, scores: Tensor, size: tuple[int, int], min_score: float) -> Boxes:
    """From each patch's corners [patches, 4] and scores [patches, classes], in a picture of (width, height).

    Classes do not compete. The processor gives a patch to its best class alone, so that in a long list
    "vegetable" takes the box from the "onion" that was spoken.
    """
    centres = (corners[:, :2] + corners[:, 2:]) / 2
    wanted = (scores > min_score) & (centres < torch.tensor(size)).all(1, keepdim=True)  # not in the padding
    corners, kept = clip_boxes_to_image(corners, size[::-1]), torch.zeros_like(wanted)
    for label in wanted.any(0).nonzero()[:, 0].tolist():
        patches = wanted[:, label].nonzero()[:, 0]
        distinct = nms(corners[patches], scores[patches, label], SAME_OBJECT_IOU)
        kept[patches[distinct[:MOST_PER_CLASS]], label] = True
    patches, labels = kept.nonzero().T
    return Boxes(corners[patches].numpy(), labels.numpy(), scores[patches, labels].numpy())
