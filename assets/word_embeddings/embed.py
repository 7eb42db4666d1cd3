from functools import partial
from itertools import batched
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from showtell.assets.cores import CORES
from showtell.assets.networks import loaded_once
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder, Row
from showtell.assets.store.incremental import Facts
from showtell.assets.store.state import total
from showtell.assets.store.vectors import write_vectors

if TYPE_CHECKING:
    from showtell.models.batching import Batcher
    from showtell.models.text_encoders import WordEncoder

SENTENCES_AT_ONCE, GPU_BATCH = 64, 256


def vectors_of(matches: list[Row], encoder: WordEncoder) -> np.ndarray:
    from showtell.models.text_encoders import plain_words

    # Case and punctuation depend on who wrote the subtitles, not on what is shown.
    sentences = [tuple(" ".join(plain_words(word)) for word in match["sentence"]) for match in matches]
    distinct = list(dict.fromkeys(sentences))  # a sentence often names several classes
    states = dict(zip(distinct, encoder.encode(distinct), strict=True))
    return np.stack(
        [
            states[sentence][match["first"] : match["last"] + 1].mean(0).numpy()
            for match, sentence in zip(matches, sentences, strict=True)
        ]
    )


def embed(step: Step) -> Outcome:
    model = step.pin(step.settings.cobe.language_model)

    def load() -> Batcher[Row, np.ndarray]:
        from showtell.models.batching import Batcher
        from showtell.models.inference import for_inference
        from showtell.models.text_encoders import TransformerWords, load_word_encoder

        encoder = load_word_encoder(model, step.compute)
        if isinstance(encoder, TransformerWords):
            for_inference(encoder.model, step.compute)
        return Batcher(partial(vectors_of, encoder=encoder), step.compute, SENTENCES_AT_ONCE, GPU_BATCH)

    loaded = loaded_once(step, load)

    def work(video: str, result: Folder) -> Facts:
        matches = step.result("narration_matches", video).read_rows()
        vectors = (vector for _, vector in loaded().map(step.until_stopped(matches))) if matches else ()
        groups = zip(
            *(batched(part, SENTENCES_AT_ONCE) for part in (range(len(matches)), vectors)), strict=True
        )
        blocks = (({"match": numbers}, np.stack(block)) for numbers, block in groups)
        return {"vectors": write_vectors(result, {"match": pa.int32()}, blocks)}

    def summarize(state: Folder) -> Summary:
        state.write_json("model.json", model.model_dump())
        return Summary({"vectors": total(manifest, "vectors"), "model": model.name})

    manifest = step.refresh(step.keys_after("narration_matches", also=model.identity), work, threads=CORES)
    return Outcome(manifest, summarize)
