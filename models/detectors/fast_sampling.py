"""The first stage of a Faster R-CNN's training step, arranged for a GPU.

torchvision picks boxes by masks, picture by picture, and each mask makes the host wait for the device. Here
a batch's boxes keep one shape and carry masks along. The rules and their numbers are read from the network.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection._utils import BalancedPositiveNegativeSampler, Matcher
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import box_iou, clip_boxes_to_image, nms

from showtell.models.detectors.folding import folded
from showtell.models.detectors.pictures import Example
from showtell.models.detectors.torchvision_rcnn import SMOOTH_L1_BETA, Sampled

UNUSED, BACKGROUND, OBJECT = 0, 1, 2  # what a box is to the loss


def take(rows: Tensor, places: Tensor) -> Tensor:
    """From [pictures, n, width] and [pictures, k] to [pictures, k, width]."""
    return rows.take_along_dim(places[..., None], 1)


def match(boxes: Tensor, truths: Sequence[Tensor], rule: Matcher) -> tuple[Tensor, Tensor]:
    """For `boxes` [pictures, n, 4]: each one's role, and the place of the true box that it overlaps most."""
    roles, nearest = [], []
    for own, truth in zip(boxes, truths, strict=True):  # all at once would take gigabytes
        overlaps = box_iou(truth, own)
        most, place = functional.pad(overlaps, (0, 0, 0, 1)).max(0)  # a picture may have no true box
        is_object = most >= rule.high_threshold
        if rule.allow_low_quality_matches:
            is_object |= (overlaps == overlaps.amax(1, keepdim=True)).any(0)
        roles.append(
            torch.where(is_object, OBJECT, torch.where(most < rule.low_threshold, BACKGROUND, UNUSED))
        )
        nearest.append(place)
    return torch.stack(roles), torch.stack(nearest)


def draw(roles: Tensor, rule: BalancedPositiveNegativeSampler) -> tuple[Tensor, Tensor]:
    """Random objects up to their share, then random background. Gives places and roles, the unused last."""
    count, chance = rule.batch_size_per_image, torch.rand(roles.shape, device=roles.device)
    most_objects = min(int(count * rule.positive_fraction), roles.shape[1])
    luckiest = torch.where(roles == OBJECT, chance, -1).topk(most_objects).indices
    is_lucky = torch.zeros_like(roles, dtype=torch.bool).scatter_(1, luckiest, True)
    roles = torch.where((roles == OBJECT) & ~is_lucky, UNUSED, roles)
    places = (roles + chance / 2).topk(min(count, roles.shape[1])).indices
    return places, roles.gather(1, places)


class FastSampler:
    """Stands in for `sample_regions`. It draws by the same odds, from other random numbers."""

    def __init__(self, rcnn: FasterRCNN, compiled: bool) -> None:
        self.rcnn, self.resnet = rcnn, folded(rcnn.backbone[0], compiled)
        device, scale = next(rcnn.parameters()).device, rcnn.transform
        self.mean, self.std = torch.tensor([scale.image_mean, scale.image_std], device=device)[
            ..., None, None
        ]

    def __call__(self, examples: Sequence[Example]) -> Sampled:
        rpn, heads = self.rcnn.rpn, self.rcnn.roi_heads
        pictures, truths, labels = zip(*examples, strict=True)
        images = self.stack(pictures)
        features = self.rcnn.backbone[1](self.resnet(images.tensors))  # they stay in the lower precision
        logit_maps, delta_maps = rpn.head(list(features.values()))
        anchors = rpn.anchor_generator(ImageList(images.tensors, images.image_sizes[:1]), logit_maps)[0]
        anchors = anchors.expand(len(pictures), -1, -1)
        logits = torch.cat([level.permute(0, 2, 3, 1).flatten(1) for level in logit_maps], 1)
        deltas = torch.cat([level.permute(0, 2, 3, 1).flatten(1) for level in delta_maps], 1)
        deltas = deltas.unflatten(1, (-1, 4))
        # With a spare row, for the boxes of a picture that has no true one to point at.
        true_corners = functional.pad(pad_sequence(list(truths), batch_first=True), (0, 0, 0, 1))
        true_labels = functional.pad(pad_sequence(list(labels), batch_first=True), (0, 1))

        losses = self.proposal_losses(anchors, logits, deltas, truths, true_corners)
        per_level = [level[0].numel() for level in logit_maps]
        proposals = self.propose(anchors, logits.detach(), deltas.detach(), per_level, images.image_sizes)

        joined = [torch.cat(pair) for pair in zip(proposals, truths, strict=True)]
        boxes = pad_sequence(joined, batch_first=True)
        roles, nearest = match(boxes, truths, heads.proposal_matcher)
        has_area = (boxes[..., 2:] - boxes[..., :2] > 0).all(-1)  # padding has none
        is_unnamed = (roles == OBJECT) & (true_labels.gather(1, nearest) < 0)
        places, roles = draw(torch.where(has_area & ~is_unnamed, roles, UNUSED), heads.fg_bg_sampler)
        boxes, nearest = take(boxes, places), nearest.gather(1, places)
        rows = torch.where(roles == OBJECT, true_labels.gather(1, nearest), -1)

        counts = (roles != UNUSED).sum(1).tolist()
        regions, rows_of, wanted = (
            [own[:count] for own, count in zip(part, counts, strict=True)]
            for part in (boxes, rows, take(true_corners, nearest))
        )
        true_deltas = heads.box_coder.encode_single(torch.cat(wanted), torch.cat(regions))
        return Sampled(features, regions, images.image_sizes, torch.cat(rows_of), true_deltas, losses)

    def stack(self, pictures: Sequence[Tensor]) -> ImageList:
        sizes = [(pixels.shape[1], pixels.shape[2]) for pixels in pictures]
        cell = self.rcnn.transform.size_divisible
        height, width = (-(-max(sides) // cell) * cell for sides in zip(*sizes, strict=True))
        batch = self.mean.new_zeros(len(pictures), height, width, 3).permute(0, 3, 1, 2)  # channels last
        for place, pixels in zip(batch, pictures, strict=True):
            place[:, : pixels.shape[1], : pixels.shape[2]] = (pixels / 255 - self.mean) / self.std
        return ImageList(batch, sizes)

    def proposal_losses(
        self, anchors: Tensor, logits: Tensor, deltas: Tensor, truths: Sequence[Tensor], true_corners: Tensor
    ) -> dict[str, Tensor]:
        rpn = self.rcnn.rpn
        roles, nearest = match(anchors, truths, rpn.proposal_matcher)
        places, roles = draw(roles, rpn.fg_bg_sampler)
        is_used, is_object, anchors = roles != UNUSED, roles == OBJECT, take(anchors, places)
        # A background anchor is its own target, which keeps its masked loss finite.
        wanted = torch.where(is_object[..., None], take(true_corners, nearest.gather(1, places)), anchors)
        true_deltas = rpn.box_coder.encode_single(wanted.flatten(0, 1), anchors.flatten(0, 1)).view_as(wanted)
        box = functional.smooth_l1_loss(
            take(deltas, places), true_deltas, reduction="none", beta=SMOOTH_L1_BETA
        )
        objectness = functional.binary_cross_entropy_with_logits(
            logits.gather(1, places), is_object.float(), reduction="none"
        )
        return {
            "loss_objectness": (objectness * is_used).sum() / is_used.sum(),
            "loss_rpn_box_reg": (box.sum(-1) * is_object).sum() / is_used.sum(),
        }

    def propose(
        self,
        anchors: Tensor,
        logits: Tensor,
        deltas: Tensor,
        per_level: list[int],
        sizes: list[tuple[int, int]],
    ) -> list[Tensor]:
        """Decodes only each level's best anchors. A proposal too small to use comes back as zeros."""
        rpn, first, best, level_of = self.rcnn.rpn, 0, [], []
        for level, own in enumerate(logits.split(per_level, 1)):
            best.append(first + own.topk(min(rpn.pre_nms_top_n(), own.shape[1])).indices)
            level_of.append(own.new_full((best[-1].shape[1], 1), level))
            first += own.shape[1]
        places = torch.cat(best, 1)
        boxes = rpn.box_coder.decode_single(*(take(part, places).flatten(0, 1) for part in (deltas, anchors)))
        boxes = torch.stack(list(map(clip_boxes_to_image, boxes.view(len(sizes), -1, 4), sizes, strict=True)))
        is_large = (boxes[..., 2:] - boxes[..., :2] >= rpn.min_size).all(-1)
        boxes = torch.where(is_large[..., None], boxes, 0)
        scores = torch.where(is_large, logits.gather(1, places), -torch.inf)
        apart = boxes + torch.cat(level_of) * (max(map(max, sizes)) + 1)  # no level suppresses another's
        return [
            own[nms(moved, own_scores, rpn.nms_thresh)[: rpn.post_nms_top_n()]]
            for own, moved, own_scores in zip(boxes, apart, scores, strict=True)
        ]
