"""The checkpoint: one training, and in some experiments a second step that starts from it."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial

from showtell.assets.cobe.dataset import CobeData
from showtell.assets.cobe.labelled import LabelledData
from showtell.assets.cobe.lessons import (
    Lesson,
    TooLittleData,
    labelled_lesson,
    narrated_lesson,
    shot_lesson,
)
from showtell.assets.cobe.reembedded import ReembeddedData
from showtell.assets.cobe.teaching import build, reopen, teach
from showtell.assets.fitting import summarize_training
from showtell.assets.shards.reader import Shards
from showtell.assets.stage import Outcome
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.store.keys import digest
from showtell.assets.store.state import WHOLE
from showtell.models.options import Pretrained


def fit(step: Step) -> Outcome:
    settings, shards = step.settings.cobe, Shards.of(step.store, step.inputs["cobe_shards"])
    backbone = step.pin(settings.network.backbone)
    other = step.pin(settings.embed_with) if settings.embed_with else None
    data = ReembeddedData(step, shards) if other else CobeData(shards)
    key = step.key(shards.identity("train", "val"), backbone.identity, other and other.identity)
    refresh = partial(step.refresh_whole, summarize=summarize_training(step))

    def from_nothing(plan: Callable[[], Lesson], result: Folder) -> Facts:
        try:
            lesson = plan()
        except TooLittleData as reason:
            return {"message": str(reason)}
        detector = build(step, lesson, backbone, other or Pretrained(**shards.about["language_model"]))
        return teach(step, detector, lesson, result, is_trained=False)

    def further(plan: Callable[[], Lesson], start: Folder, result: Folder) -> Facts:
        lesson = plan()
        return teach(step, reopen(step, lesson, start), lesson, result, is_trained=True)

    on_narration = partial(from_nothing, partial(narrated_lesson, data, settings))

    def after_narration(work: Callable[[Folder, Folder], Facts], result: Folder) -> Facts:
        """The first training is a result under its own key, so it is made once for all that need it."""
        first = refresh(key, on_narration).manifest[WHOLE]
        if "message" in first.facts:
            return {"message": first.facts["message"]}
        return work(step.store.result(step.stage.name, key), result) | {"started from": key}

    if settings.classifier:
        from showtell.assets.cobe.crossing import add_classifier

        classifier = step.pin(settings.classifier)
        work = partial(add_classifier, step, classifier)
        return refresh(digest(key, classifier.identity), partial(after_narration, work))
    if settings.shots:
        tuning = settings.shots, settings.shot_steps, settings.shot_learning_rate
        work = partial(further, partial(shot_lesson, data, settings))
        return refresh(digest(key, tuning), partial(after_narration, work))
    if settings.labelled != "off":
        labelled = LabelledData(step)
        plan = partial(labelled_lesson, data, labelled, settings)
        alone, after = partial(from_nothing, plan), partial(after_narration, partial(further, plan))
        whole = digest(key, settings.labelled, [asdict(frame) for frame in labelled.frames])
        return refresh(whole, alone if settings.labelled == "alone" else after)
    return refresh(key, on_narration)
