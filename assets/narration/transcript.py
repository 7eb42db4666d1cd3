from dataclasses import dataclass


@dataclass(frozen=True)
class Word:
    text: str  # as written, with its punctuation
    start_s: float
    end_s: float


Sentence = list[Word]
