from collections import Counter
from typing import Any

from showtell.assets.cobe.dataset import CobeData
from showtell.assets.fitting import building, save_weights, summarize_training, train_task
from showtell.assets.shards.reader import Shards
from showtell.assets.stage import Outcome
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.models.cobe.metrics import count_tuples
from showtell.models.options import Pretrained

MOST_VAL_FRAMES = 500


def fit(step: Step) -> Outcome:
    settings, shards = step.settings.cobe, Shards.of(step.store, step.inputs["cobe_shards"])
    backbone = step.pin(settings.network.backbone)

    def work(result: Folder) -> Facts:
        data = CobeData(shards)
        counts = Counter(thing.noun for frame in data.frames("train") for thing in frame.things)
        nouns = sorted(noun for noun, count in counts.items() if count >= settings.min_class_boxes)
        boxes = sum(counts[noun] for noun in nouns)
        if boxes < settings.min_boxes:
            return {
                "message": f"Too little data to train COBE: the training videos have "
                f"{counts.total()} pseudo-boxes, {boxes} of them in classes with at least "
                f"{settings.min_class_boxes}, and cobe.min_boxes is {settings.min_boxes}."
            }
        train, val = data.frames("train", nouns), data.frames("val")
        tuples = sorted(
            pair for pair, count in count_tuples(train).items() if count >= settings.min_tuple_boxes
        )

        with building(step, settings.training):
            from showtell.models.cobe.detector import CobeDetector
            from showtell.models.cobe.task import CobeTask
            from showtell.models.detectors.backbone import architecture_of

            card: dict[str, Any] = {
                "architecture": architecture_of(backbone),
                "language_model": step.relocate(Pretrained(**shards.about["language_model"])).model_dump(),
                "shape": settings.network.model_dump(),
                "head": settings.head.model_dump(),
                "tuples": tuples,
            }
            detector = CobeDetector(card, step.compute)
            detector.resnet.load_imagenet(backbone)
        task = CobeTask(detector, train, val[:: 1 + len(val) // MOST_VAL_FRAMES], data, tuples)
        facts = train_task(step, task, settings.training, result, "val mAP")
        save_weights(result, task.model, card)
        kept = {
            "train frames": len(train),
            "train boxes": boxes,
            "classes": len(nouns),
            "tuples": len(tuples),
        }
        return facts | kept | {"rare classes dropped": len(counts) - len(nouns)}

    key = step.key(shards.identity("train", "val"), backbone.identity)
    return step.refresh_whole(key, work, summarize_training(step))
