from functools import cache

import numpy as np
import pyarrow as pa

from showtell.assets.errors import Damaged
from showtell.assets.fitting import WEIGHTS
from showtell.assets.grounding.judge import essence
from showtell.assets.grounding.samples import FEATURES, feature_recipes
from showtell.assets.grounding.stored_features import read_features
from showtell.assets.judging import Incomparable
from showtell.assets.search.segments import Packing, refresh_index
from showtell.assets.search.sight import RETRIEVER, SIGHT, fit_sight
from showtell.assets.shards.reader import Shards
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.store.state import total
from showtell.assets.store.vectors import write_vectors
from showtell.models.grounding.retriever import Retriever
from showtell.models.grounding.timeline import Timeline

COLUMNS = {"window": pa.int32()}
# In a large library the best scores lie closer together than 8 bits of so few numbers can tell apart.
PACKING = Packing("SQfp16", full=262_144)
CHECKPOINT = "grounding_checkpoint"


def without_sight(why: str) -> Outcome:
    return Outcome({}, lambda _: Summary(notes=[f"`showtell find` searches the narration alone. {why}"]))


def write_windows(result: Folder, windows: np.ndarray) -> Facts:
    return {"vectors": write_vectors(result, COLUMNS, [({"window": range(len(windows))}, windows)])}


def build(step: Step) -> Outcome:
    if CHECKPOINT not in step.inputs:
        return without_sight("No grounding checkpoint has been promoted yet.")
    checkpoint, model = step.inputs[CHECKPOINT], step.pin(step.settings.search.sentence_model)

    def fit(_: str, result: Folder) -> Facts:
        from showtell.models.checkpoints import unpack

        card = unpack(step.result(CHECKPOINT).read(WEIGHTS))[1]
        shards = Shards.of(step.store, step.store.ancestry([checkpoint])["grounding_shards"])
        return fit_sight(step, shards, card, model, result) | {"features": card["features"]}

    try:
        sight = step.refresh({SIGHT: step.key(checkpoint.record.version, model.identity)}, fit)[SIGHT]
    except (Incomparable, Damaged) as reason:  # ingest must go on until another is promoted
        if (
            isinstance(reason, Damaged)
            and step.project.store.require(CHECKPOINT).reference == checkpoint.reference
        ):
            raise  # the next run rebuilds it
        return without_sight(f"The promoted checkpoint cannot be used. {reason}")
    held = feature_recipes(step, [kind for kind in FEATURES if not step.inputs[kind].record.off])
    kinds = sorted(sight.facts["features"])
    for kind in kinds:
        if kind not in held or essence(held[kind]) != essence(sight.facts["features"][kind]):
            return without_sight(f"The promoted checkpoint reads other {kind} than the videos have.")
    retriever = cache(lambda: Retriever.unpack(step.store.result(step.stage.name, sight.key).read(RETRIEVER)))

    def work(video: str, result: Folder) -> Facts:
        features = [read_features(step.result(kind, video)) for kind in kinds]
        timeline = Timeline(features, step.videos[video].info.duration_s)
        return write_windows(result, retriever().windows(timeline))

    keys = step.keys_after(*kinds, also=sight.facts["version"])
    manifest = refresh_index(step, keys, work, PACKING) | {SIGHT: sight}
    shown = {"vectors": total(manifest, "vectors"), "weight of what is seen": sight.facts["trust"]["weight"]}
    return Outcome(manifest, lambda _: Summary(shown))
