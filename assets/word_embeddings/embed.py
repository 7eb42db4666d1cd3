from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from showtell.assets.groups import in_groups
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import Folder, Row
from showtell.assets.store.incremental import Facts
from showtell.assets.store.state import total
from showtell.assets.store.vectors import write_vectors

if TYPE_CHECKING:
    from showtell.models.text_encoders import WordEncoder

SENTENCES_AT_ONCE = 64


def vectors_of(matches: list[Row], encoder: "WordEncoder") -> np.ndarray:
    from showtell.models.text_encoders import plain_words

    # Case and punctuation depend on who wrote the subtitles, not on what is shown.
    sentences = [[" ".join(plain_words(word)) for word in match["sentence"]] for match in matches]
    states = zip(matches, encoder.encode(sentences), strict=True)
    return np.stack([state[match["first"] : match["last"] + 1].mean(0).numpy() for match, state in states])


def embed(step: Step) -> Outcome:
    model = step.pin(step.settings.cobe.language_model)

    @cache
    @step.loading()
    def encoder() -> "WordEncoder":
        from showtell.models.text_encoders import load_word_encoder

        return load_word_encoder(model, step.compute)

    def work(video: str, result: Folder) -> Facts:
        matches = step.result("narration_matches", video).read_rows()
        blocks = (
            ({"match": group}, vectors_of([matches[number] for number in group], encoder()))
            for group in in_groups(range(len(matches)), SENTENCES_AT_ONCE)
        )
        return {"vectors": write_vectors(result, {"match": pa.int32()}, blocks)}

    def summarize(state: Folder) -> Summary:
        state.write_json("model.json", model.model_dump())
        return Summary({"vectors": total(manifest, "vectors"), "model": model.name})

    manifest = step.refresh(step.keys_after("narration_matches", also=model.identity), work)
    return Outcome(manifest, summarize)
