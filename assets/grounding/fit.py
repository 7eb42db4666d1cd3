import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from showtell.assets.errors import ShowtellError
from showtell.assets.fitting import WEIGHTS, building, summarize_training, train_task
from showtell.assets.grounding.dataset import GroundingData
from showtell.assets.grounding.samples import FEATURE_FILES
from showtell.assets.settings.grounding import Grounding
from showtell.assets.shards.reader import Shards
from showtell.assets.stage import Outcome
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.models.grounding.timeline import Query, Timeline
from showtell.models.options import Pretrained, Schedule

if TYPE_CHECKING:
    from showtell.models.grounding.paper.task import PaperTask
    from showtell.models.grounding.pyramid.task import PyramidTask


def build_task(
    step: Step,
    text_model: Pretrained,
    train: list[Query],
    val: list[Query],
    timeline: Callable[[str], Timeline],
) -> PyramidTask | PaperTask:
    from showtell.models.grounding.paper.task import PaperTask
    from showtell.models.grounding.pyramid.task import PyramidTask

    settings = step.settings.grounding
    if settings.model == "pyramid":
        return PyramidTask(settings.pyramid, text_model, train, val, timeline, step.compute)
    shape, min_crop = settings.network, settings.min_crop
    return PaperTask(settings.model, shape, text_model, min_crop, train, val, timeline, step.compute)


def lengthened(settings: Grounding, samples: int) -> Schedule:
    per_epoch = max(1, samples // settings.training.batch_size)
    epochs = max(settings.training.epochs, math.ceil(settings.min_steps / per_epoch))
    return settings.training.model_copy(update={"epochs": epochs})


def fit(step: Step) -> Outcome:
    settings, shards = step.settings.grounding, Shards.of(step.store, step.inputs["grounding_shards"])
    text_model = step.pin(settings.text_model)

    def work(result: Folder) -> Facts:
        wanted = {*settings.features, FEATURE_FILES}
        features = {kind: how for kind, how in shards.about["features"].items() if kind in wanted}
        if not features:
            raise ShowtellError(f"grounding.features must name {' or '.join(shards.about['features'])}.")
        data = GroundingData(shards, features)
        train, val = data.queries("train"), data.queries("val")
        if len(train) < settings.min_queries:
            return {
                "message": f"Too little data to train grounding: the training videos have "
                f"{len(train)} sentences, and grounding.min_queries is {settings.min_queries}. "
                "Add narrated videos or annotations."
            }
        with building(step, settings.training):
            task = build_task(step, text_model, train, val, data.timeline)
        facts = train_task(step, task, lengthened(settings, len(task)), result, "val mIoU")
        from showtell.assets.grounding.portable import pack_portable

        result.write(WEIGHTS, pack_portable(step, task.grounder, features))
        return facts | {"train queries": len(train), "val queries": len(val)}

    # Another model's settings are no reason to train again.
    own = settings.model_dump(include={"pyramid"} if settings.model == "pyramid" else {"network", "min_crop"})
    key = step.key(shards.identity("train", "val"), text_model.identity, own)
    return step.refresh_whole(key, work, summarize_training(step))
