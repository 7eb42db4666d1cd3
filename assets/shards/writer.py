"""Appends the samples of new and changed videos. Old tars and indexes stay as they are."""

import json
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched, chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from showtell.assets.errors import BadFile, Damaged
from showtell.assets.shards.integrity import damaged_tars, members_in
from showtell.assets.shards.reader import INDEX_CHECKSUM, INDEX_SCHEMA, Shards, index_name, size_of
from showtell.assets.stage import Outcome, Summary
from showtell.assets.step import Step
from showtell.assets.store.folder import ROWS_AT_ONCE, Folder, Row, as_list
from showtell.assets.store.keys import digest
from showtell.assets.store.ledger import SPLITS
from showtell.assets.store.state import Entry, Manifest

Sample = dict[str, Any]  # as WebDataset takes it

MAX_DEAD_SHARE = 0.2
SMALL_BYTES = 256e6  # a set this small is cheap to rewrite, so it never keeps a dead sample
# These two keep a folder to a few thousand files, however large the set and however often it grows.
MAX_UPDATES = 1000  # each adds an index, and small tars
TARS_OF_ONE_SIZE = 1000  # after which they are twice as large


@dataclass(frozen=True, slots=True)
class Part:
    """One video's samples."""

    key: str
    video: str  # its path, or its name where there is no file
    split: str
    samples: Callable[[], list[Sample]]


def write_tars(
    folder: Folder, split: str, first: int, samples: Iterator[Sample], max_bytes: float
) -> Iterator[Row]:
    """Yields each sample's key, shard and members."""
    for number, opening in enumerate(samples, first):
        import webdataset  # it loads torch, which a run with nothing to write can do without

        name = f"{split}/{number:06d}.tar"
        with folder.create(name) as file, webdataset.TarWriter(file, mtime=0) as writer:
            written = 0
            for sample in chain([opening], samples):
                written += writer.write(sample)
                if written >= max_bytes * 2 ** (number // TARS_OF_ONE_SIZE):
                    break
        yield from ({"key": k, "shard": name, "members": v} for k, v in members_in(folder, name).items())


class ShardUpdate:
    """Holds a few values for each video, and none for each sample."""

    def __init__(self, step: Step, parts: Mapping[str, Part]) -> None:
        self.step, self.parts, last = step, parts, step.previous
        self.old, damaged = None, []
        try:
            if last and last.record.off is None:
                self.old = Shards.of(step.store, last)
                damaged = damaged_tars(step.store, self.old, step.checked)
        except Damaged:
            step.tell("the index is damaged, so the shards are rebuilt.")
        if damaged:
            step.tell(f"{len(damaged)} tars are damaged or missing, so their samples are rebuilt.")
        lost = {part for part, tar in self.held("part", "shard") if tar in damaged}
        self.manifest: Manifest = {
            video: entry
            for video, entry in (last.manifest if last and self.old else {}).items()
            if video in parts and parts[video].key == entry.key and entry.key not in lost
            if entry.reason is None or not step.options.retry_failed
        }
        # A video that comes back revives its dead samples, so that no key stands twice in the tars.
        self.paths = {part.key: part.video for part in parts.values() if part.key not in lost}
        self.changed, self.dead_samples, self.bytes = False, 0, 0
        kept, dead_bytes = Counter[str](), 0
        for video, part, path, live, samples, size in self.held(
            "video_id", "part", "video", "live", "samples", "bytes"
        ):
            self.changed |= self.paths.get(part) != (path if live else None)
            self.bytes += size
            if part in self.paths:
                kept[video] += samples
            else:
                self.dead_samples, dead_bytes = self.dead_samples + samples, dead_bytes + size
        for video, count in kept.items():
            self.manifest[video] = Entry(parts[video].key, None, {"samples": count})
        for entry in self.manifest.values():
            step.tally.count(entry, computed=False)

        self.appends = not (damaged or self.needs_new_set(dead_bytes))
        if self.old and self.appends:
            self.folder, self.tars = self.old.folder, set(self.old.tars)
        else:
            self.folder = (step.store.root / f"shards/{step.stage.name}").numbered(step.number)
            self.tars, self.changed, self.dead_samples, self.bytes = set(), True, 0, 0
        self.added = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.added.close)

    def held(self, *columns: str) -> Iterator[tuple[Any, ...]]:
        for batch in self.old.holdings.select(columns).to_batches() if self.old else []:
            yield from zip(*map(as_list, batch.columns), strict=True)

    def needs_new_set(self, dead_bytes: int) -> bool:
        if not self.old or self.step.number - int(self.old.folder.path.rpartition("/")[2]) >= MAX_UPDATES:
            return True
        return dead_bytes > 0 and (self.bytes < SMALL_BYTES or dead_bytes > MAX_DEAD_SHARE * self.bytes)

    def clear_strays(self) -> None:
        """What a run that was cut short has left."""
        newest_index = index_name(self.step.previous.record.number if self.step.previous else 0)
        for name in self.folder.sizes():
            is_stray_tar = name.endswith(".tar") and name not in self.tars
            if is_stray_tar or (name.startswith("index-") and name > newest_index):
                self.folder.fs.rm_file(f"{self.folder.path}/{name}")

    def old_index(self) -> Iterator[pa.Table]:
        """With today's `live` and `video`."""
        for table in self.old.tables() if self.old else []:
            parts = table["part"].combine_chunks().dictionary_encode()
            paths = pa.array(map(self.paths.get, as_list(parts.dictionary)), pa.string()).take(parts.indices)
            now = {"live": paths.is_valid(), "video": pc.coalesce(paths, table["video"])}
            yield pa.table({name: table[name] for name in INDEX_SCHEMA.names} | now)

    def copied_samples(self, split: str) -> Iterator[Sample]:
        if self.old and not self.appends:
            for table in self.old_index():
                rows = table.filter(pc.field("live") & (pc.field("split") == split)).to_pylist()
                yield from ({"__key__": row["key"], **self.old.raw(row)} for row in rows)

    def samples_of(self, video: str) -> list[Sample]:
        part, reason = self.parts[video], None
        try:
            samples = part.samples()
        except BadFile as error:
            samples, reason = [], str(error)
        self.manifest[video] = Entry(part.key, reason, {"samples": len(samples)})
        self.step.tally.count(self.manifest[video], computed=True)
        # With the part's key in it, a sample's key differs from that of the dead sample it replaces.
        return [{"__key__": f"{video}_{part.key[:8]}_{n:06d}", **sample} for n, sample in enumerate(samples)]

    def written_rows(self) -> Iterator[Row]:
        """Writes the tars as it goes."""
        max_bytes = self.step.settings.shards.max_megabytes * 1e6
        for split in SPLITS:
            new = sorted(
                v for v, part in self.parts.items() if part.split == split and v not in self.manifest
            )
            made = chain.from_iterable(map(self.samples_of, self.step.track(new, len(new))))
            first = sum(tar.startswith(f"{split}/") for tar in self.tars)
            for row in write_tars(
                self.folder, split, first, chain(self.copied_samples(split), made), max_bytes
            ):
                self.tars.add(row["shard"])
                self.changed, self.bytes = True, self.bytes + size_of([row])
                part = self.parts[video := row["key"].partition("_")[0]]
                yield row | {
                    "video_id": video,
                    "video": part.video,
                    "split": split,
                    "part": part.key,
                    "live": True,
                }

    def write(self) -> None:
        """The new tars. Their rows wait in a file, as readers take the highest index to be finished."""
        self.clear_strays()
        options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
        with pa.ipc.new_stream(self.added, INDEX_SCHEMA, options=options) as stream:
            for rows in batched(self.written_rows(), ROWS_AT_ONCE):
                stream.write(pa.Table.from_pylist(rows, INDEX_SCHEMA))

    def index(self) -> Iterator[pa.Table]:
        if self.appends:
            yield from self.old_index()
        self.added.seek(0)
        with pa.ipc.open_stream(self.added, options=pa.ipc.IpcReadOptions(use_threads=False)) as stream:
            yield from map(pa.table, stream)

    def write_index(self, about: dict[str, Any]) -> None:
        name, schema = index_name(self.step.number), INDEX_SCHEMA.with_metadata({"about": json.dumps(about)})
        try:
            self.folder.write_tables(self.index(), schema, name)
        except BaseException:  # Parquet's writer closes the file all the same, and it would pass for whole
            with suppress(OSError):
                self.folder.fs.rm_file(f"{self.folder.path}/{name}")
            raise


def update_shards(step: Step, parts: Mapping[str, Part], about: dict[str, Any], extra: Summary) -> Outcome:
    """`about` goes into the index: what a model trained on these shards must know of them."""
    update = ShardUpdate(step, parts)
    update.write()
    folder, manifest = update.folder, {video: update.manifest[video] for video in sorted(update.manifest)}
    for tar in update.tars:
        step.checked.trust(f"{step.store.locate(folder)}/{tar}")

    def summarize(state: Folder) -> Summary:
        update.write_index(about)
        state.write_json(INDEX_CHECKSUM, folder.checksum(index_name(step.number)))
        live = dict.fromkeys(SPLITS, 0)
        for video, entry in manifest.items():
            live[parts[video].split] += entry.facts["samples"]
        counts = {f"{split} samples": count for split, count in live.items()} | {
            "dead samples": update.dead_samples,
            "tars": len(update.tars),
            "megabytes": round(update.bytes / 1e6, 1),
        }
        return Summary(counts | extra.metadata, extra.notes)

    version = digest([(entry.key, entry.reason) for entry in manifest.values()], about)
    return Outcome(manifest, summarize, version, folder, update.changed)
