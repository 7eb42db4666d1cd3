"""Keeps an index up to date: a result for each video, and segments that each pack many videos for faiss.

A segment never changes. A new video stays loose until enough have gathered, and a video that changes or goes
dissolves only its own segment, so neither costs more as the library grows.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import astuple, dataclass

import numpy as np
import pyarrow as pa

from showtell.assets.step import Step
from showtell.assets.store.folder import Folder
from showtell.assets.store.incremental import Facts, Work
from showtell.assets.store.state import Manifest, without_failures
from showtell.assets.store.vectors import read_vectors

SEGMENT = "segment "  # begins the name of a segment among the videos of a manifest
FAISS_FILE = "index.faiss"
LOOSE_VIDEOS = 64  # search opens each loose video's file, and scans its vectors uncompressed


@dataclass(frozen=True)
class Packing:
    codec: str = "SQ8"  # for `faiss.index_factory`: one that is scanned whole
    full: int = 131_072  # vectors


def videos_of(manifest: Manifest) -> Manifest:
    """The videos that have vectors."""
    entries = without_failures(manifest).items()
    return {item: e for item, e in entries if not item.startswith(SEGMENT) and e.facts.get("vectors")}


def segments_of(manifest: Manifest) -> Manifest:
    return {item: entry for item, entry in manifest.items() if item.startswith(SEGMENT)}


def in_segments(videos: list[str], count: Callable[[list[str]], int], full: int) -> Iterator[list[str]]:
    group, size = [], 0
    for video in videos:
        group.append(video)
        if (size := size + count([video])) >= full:
            yield group
            group, size = [], 0
    if len(group) >= LOOSE_VIDEOS:
        yield group


def refresh_index(step: Step, keys: Mapping[str, str], work: Work, packing: Packing) -> Manifest:
    """`work` writes a video's rows with `write_vectors`, and gives their number as the fact `vectors`."""
    manifest = step.refresh(keys, work)
    videos = videos_of(manifest)

    def key_of(group: list[str]) -> str:
        return step.key(astuple(packing), [(name, name in videos and videos[name].key) for name in group])

    def count(group: list[str]) -> int:
        return sum(videos[video].facts["vectors"] for video in group)

    def outside(groups: list[list[str]]) -> list[str]:
        return sorted(videos.keys() - {video for group in groups for video in group})

    before = segments_of(step.previous.manifest if step.previous else {}).values()
    groups = [entry.facts["videos"] for entry in before if entry.key == key_of(entry.facts["videos"])]
    if len(loose := outside(groups)) >= LOOSE_VIDEOS or count(loose) >= packing.full:
        groups = [group for group in groups if count(group) >= packing.full]
        groups += in_segments(outside(groups), count, packing.full)
    named = {f"{SEGMENT}{key_of(group)}": group for group in groups}

    def pack(item: str, result: Folder) -> Facts:
        folders = [step.store.result(step.stage.name, videos[video].key) for video in named[item]]
        write_segment(result, folders, packing.codec)
        return {"videos": named[item]}

    return manifest | step.refresh({item: item.removeprefix(SEGMENT) for item in named}, pack)


def write_segment(result: Folder, videos: list[Folder], codec: str) -> None:
    import faiss

    vectors = np.concatenate([read_vectors(video) for video in videos], dtype=np.float32)
    index = faiss.index_factory(vectors.shape[1], codec, faiss.METRIC_INNER_PRODUCT)
    index.train(vectors)
    index.add(vectors)
    with result.create(FAISS_FILE) as file:
        faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))
    rows = pa.concat_tables([video.read_table(without="vector") for video in videos]).combine_chunks()
    result.write_tables([rows], rows.schema)
