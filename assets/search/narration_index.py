from functools import cache
from typing import TYPE_CHECKING

import pyarrow as pa

from showtell.assets.narration.extract import read_sentences
from showtell.assets.search.segments import Packing, refresh_index
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.store.state import total
from showtell.assets.store.vectors import write_vectors

if TYPE_CHECKING:
    from showtell.models.sentence_encoder import SentenceEncoder

COLUMNS = {"start_s": pa.float64(), "end_s": pa.float64(), "text": pa.string()}
MODEL = "model.json"  # in the state's folder


def build(step: Step) -> Outcome:
    model = step.pin(step.settings.search.sentence_model)

    @cache
    @step.loading()
    def encoder() -> "SentenceEncoder":
        from showtell.models.sentence_encoder import SentenceEncoder

        return SentenceEncoder(model, step.compute)

    def work(video: str, result: Folder) -> Facts:
        sentences = read_sentences(step.result("narration", video))
        texts = [" ".join(word.text for word in words) for words in sentences]
        starts, ends = [words[0].start_s for words in sentences], [words[-1].end_s for words in sentences]
        rows: dict[str, list] = {"start_s": starts, "end_s": ends, "text": texts}
        blocks = [(rows, encoder().encode(texts))] if texts else []
        return {"vectors": write_vectors(result, COLUMNS, blocks)}

    def summarize(state: Folder) -> Summary:
        state.write_json(MODEL, model.model_dump())
        return Summary({"vectors": total(manifest, "vectors"), "model": model.name})

    manifest = refresh_index(step, step.keys_after("narration", also=model.identity), work, Packing())
    return Outcome(manifest, summarize)
