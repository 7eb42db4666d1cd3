from showtell.assets.errors import ShowtellError
from showtell.assets.fitting import building, save_weights, summarize_training, train_task
from showtell.assets.grounding.dataset import GroundingData
from showtell.assets.shards.reader import Shards
from showtell.assets.stage import Outcome
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts


def fit(step: Step) -> Outcome:
    settings, shards = step.settings.grounding, Shards.of(step.store, step.inputs["grounding_shards"])
    text_model = step.pin(settings.text_model)

    def work(result: Folder) -> Facts:
        features = {kind: how for kind, how in shards.about["features"].items() if kind in settings.features}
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
            from showtell.models.grounding.paper.task import PaperTask

            shape, min_crop = settings.network, settings.min_crop
            task = PaperTask(
                settings.model, shape, text_model, min_crop, train, val, data.timeline, step.compute
            )
        facts = train_task(step, task, settings.training, result, "val mIoU")
        save_weights(result, task.model, task.grounder.card | {"features": features})
        return facts | {"train queries": len(train), "val queries": len(val)}

    key = step.key(shards.identity("train", "val"), text_model.identity)
    return step.refresh_whole(key, work, summarize_training(step))
