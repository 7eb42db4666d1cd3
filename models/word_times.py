"""From Whisper's tokens, and where it listened for each, to timed words."""

import re
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

STEP_S = 0.02  # between two of the encoder's positions
MEDIAN_WIDTH = 7

TimedWord = tuple[str, float, float]  # text, start_s, end_s


def token_starts(attention: np.ndarray) -> list[float]:
    """The second at which each token begins, by Whisper's own method. `attention`: (heads, tokens, steps)."""
    spread = np.maximum(attention.std(1, keepdims=True), np.finfo(np.float32).tiny)
    attention = (attention - attention.mean(1, keepdims=True)) / spread
    half = MEDIAN_WIDTH // 2
    padded = np.pad(attention, ((0, 0), (0, 0), (half, half)), "reflect")
    medians = [np.sort(sliding_window_view(head, MEDIAN_WIDTH, -1))[..., half] for head in padded]
    return [step * STEP_S for step in cheapest_path(-np.mean(medians, 0, np.float64))]


def cheapest_path(costs: np.ndarray) -> list[int]:
    """Dynamic time warping from corner to corner: the column at which each row is entered."""
    sums = costs.cumsum(1)
    best, rows = sums[0], []
    for cost, total in zip(costs[1:], sums[1:], strict=True):
        diagonal = np.concatenate([[np.inf], best[:-1]])
        # Entering at column k and leaving at j costs entering[k] + total[j].
        entering = np.minimum(best, diagonal) - (total - cost)
        rows.append((entering, diagonal < best))
        best = np.minimum.accumulate(entering) + total
    columns, last = [], costs.shape[1] - 1
    for entering, from_diagonal in reversed(rows):
        columns.append(int(entering[: last + 1].argmin()))
        last = columns[-1] - int(from_diagonal[columns[-1]])
    return [0, *reversed(columns)]


def join_tokens(
    tokens: list[int], starts_s: list[float], decode: Callable[[list[int]], str], spaced: bool
) -> list[TimedWord]:
    """`starts_s` has one more, for the end. In a script without spaces, each token's text is a word."""
    words: list[TimedWord] = []
    first = 0
    for end in range(1, len(tokens) + 1):
        text = decode(tokens[first:end])
        if text.endswith("\ufffd") and end < len(tokens):  # a token may hold part of a character's bytes
            continue
        if words and not text[:1].isspace() and (spaced or not re.search(r"\w", text)):
            words[-1] = (words[-1][0] + text, words[-1][1], starts_s[end])
        else:
            words.append((text, starts_s[first], starts_s[end]))
        first = end
    return [(text.strip(), start_s, end_s) for text, start_s, end_s in words if text.strip()]
