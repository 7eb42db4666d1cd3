"""Sentences and stretches of video as vectors in one small space, so that an index can shortlist moments.

A grounding network must see a sentence and a video together, which is too slow for a library. This is a
regularised canonical correlation analysis of the pairs that it was trained on, so it suits any of them.
"""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import safetensors.numpy

from showtell.models.grounding.timeline import Timeline

WIDTH = 64  # faiss scans multiples of 16 fastest
WINDOW_S = 2.0


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)


def whitening(centred: np.ndarray) -> np.ndarray:
    """The fewer the pairs, the less a direction of little variance is trusted."""
    covariance = (centred.T @ centred / len(centred)).astype(np.float64)
    covariance[np.diag_indices_from(covariance)] += covariance.trace() / len(centred) + 1e-9
    return np.linalg.inv(np.linalg.cholesky(covariance)).T.astype(np.float32)


@dataclass(frozen=True)
class Retriever:
    video_mean: np.ndarray
    video_map: np.ndarray  # [video width, WIDTH]
    text_mean: np.ndarray
    text_map: np.ndarray  # [text width, WIDTH]

    @classmethod
    def fit(cls, moments: np.ndarray, sentences: np.ndarray) -> Self:
        """Takes each true moment's mean features, and its sentence's vector: [pairs, width] both."""
        video_mean, text_mean = moments.mean(0), sentences.mean(0)
        moments, sentences = moments - video_mean, sentences - text_mean
        video_map, text_map = whitening(moments), whitening(sentences)
        shared = video_map.T @ (moments.T @ sentences / len(moments)) @ text_map
        video_axes, correlations, text_axes = np.linalg.svd(shared, full_matrices=False)
        # Each axis counts by its correlation. With fewer axes than WIDTH, the rest are zero.
        weights = np.eye(len(correlations), WIDTH, dtype=np.float32) * correlations[:, None]
        return cls(
            video_mean, video_map @ (video_axes @ weights), text_mean, text_map @ (text_axes.T @ weights)
        )

    def pack(self) -> bytes:
        return safetensors.numpy.save(asdict(self))

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        return cls(**safetensors.numpy.load(data))

    def windows(self, timeline: Timeline) -> np.ndarray:
        """[windows, WIDTH] at unit length. The windows share the video's duration equally."""
        return unit((timeline.means(timeline.even_cuts(WINDOW_S)) - self.video_mean) @ self.video_map)

    def query(self, sentence: np.ndarray) -> np.ndarray:
        return unit((sentence - self.text_mean) @ self.text_map)
