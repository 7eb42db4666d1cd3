from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from showtell.assets.narration.extract import read_sentences
from showtell.assets.narration.transcript import Sentence
from showtell.assets.networks import loaded_once
from showtell.assets.search.segments import Packing, refresh_index
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts
from showtell.assets.store.state import total
from showtell.assets.store.vectors import write_vectors
from showtell.models.grounding.retriever import unit

if TYPE_CHECKING:
    from showtell.models.sentence_encoder import SentenceEncoder

COLUMNS = {
    "start_s": pa.float64(),
    "end_s": pa.float64(),
    "text": pa.string(),
    "tokens": pa.list_(pa.int32()),
}
NEIGHBOURS = 0.15  # the weight of the sentences before and after, which often name what "it" is
PACKING = Packing()
MODEL = "model.json"  # in the state's folder


def indexed(sentences: list[Sentence], encoder: SentenceEncoder) -> tuple[dict[str, list], np.ndarray]:
    """One video's columns, and its vectors."""
    texts = [" ".join(word.text for word in words) for words in sentences]
    starts_s, ends_s = [words[0].start_s for words in sentences], [words[-1].end_s for words in sentences]
    alone = np.pad(encoder.encode(texts), [(1, 1), (0, 0)])
    vectors = unit(alone[1:-1] + NEIGHBOURS * (alone[:-2] + alone[2:]))
    return {"start_s": starts_s, "end_s": ends_s, "text": texts, "tokens": encoder.tokens(texts)}, vectors


def build(step: Step) -> Outcome:
    model = step.pin(step.settings.search.sentence_model)

    def load() -> SentenceEncoder:
        from showtell.models.sentence_encoder import SentenceEncoder

        return SentenceEncoder(model, step.compute)

    encoder = loaded_once(step, load)

    def work(video: str, result: Folder) -> Facts:
        sentences = read_sentences(step.result("narration", video))
        blocks = [indexed(sentences, encoder())] if sentences else []
        return {"vectors": write_vectors(result, COLUMNS, blocks)}

    def summarize(state: Folder) -> Summary:
        state.write_json(MODEL, model.model_dump())
        return Summary({"vectors": total(manifest, "vectors"), "model": model.name})

    manifest = refresh_index(step, step.keys_after("narration", also=model.identity), work, PACKING)
    return Outcome(manifest, summarize)
