"""Puts each video in a split, once and for good."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import chain
from pathlib import PurePosixPath

from showtell.assets.errors import ShowtellError
from showtell.assets.settings.schema import Split
from showtell.assets.store.keys import digest
from showtell.assets.store.ledger import Ledger


def folder_of(path: str) -> str:
    return f"folder:{PurePosixPath(path).parent}"


def recorded_split(ledger: Ledger, video: str, copies: list[str]) -> str | None:
    if split := ledger.splits.get(f"id:{video}"):
        return split
    inherited = [*(f"path:{path}" for path in copies), *(f"name:{PurePosixPath(p).stem}" for p in copies)]
    return next(filter(None, map(ledger.splits.get, inherited)), None)


def assign_splits(
    ledger: Ledger, paths: Mapping[str, list[str]], claims: Mapping[str, str], settings: Split
) -> dict[str, str]:
    """`paths` gives each video id's copies, and `claims` the splits that annotation files ask for."""
    splits = {}
    for video, copies in paths.items():
        recorded = recorded_split(ledger, video, copies)
        if recorded and claims.get(video, recorded) != recorded:
            raise ShowtellError(
                f"The annotations put {copies[0]} in {claims[video]}, but this project has it in {recorded}. "
                "A video never changes its split: use these annotations in a new project."
            )
        if split := recorded or claims.get(video):
            splits[video] = split

    alone = settings.group_by == "video"  # then a video that has its split decides nothing for others
    groups = group_videos({v: copies for v, copies in paths.items() if not (alone and v in splits)}, settings)
    undecided = []
    for subjects, members in groups:
        taken = {splits.get(video) for video in members} | {ledger.splits.get(name) for name in subjects}
        if len(known := sorted(filter(None, taken))) > 1:
            raise ShowtellError(
                f"split.group_by is folder, but {min(subjects)} has videos in {' and '.join(known)}. "
                "A video never changes its split: move it back, or group by folder in a new project."
            )
        if known:
            splits |= dict.fromkeys(members, known[0])
        else:
            undecided.append(members)

    shares = {"train": 1 - settings.val - settings.test, "test": settings.test, "val": settings.val}
    counts = Counter(splits.values())
    for members in sorted(undecided, key=lambda members: digest(min(members))):
        split = neediest(counts, shares, len(members))
        counts[split] += len(members)
        splits |= dict.fromkeys(members, split)

    decided = chain(
        ((f"id:{video}", split) for video, split in splits.items()),
        ((f"path:{path}", splits[video]) for video, copies in paths.items() for path in copies),
        ((subject, splits[members[0]]) for subjects, members in groups for subject in subjects),
    )
    ledger.add({subject: split for subject, split in decided if ledger.splits.get(subject) != split})
    return splits


def hold_out_val(
    ledger: Ledger, paths: Mapping[str, list[str]], claims: Mapping[str, str], settings: Split
) -> set[str]:
    """For annotations without a val split: which of their training videos to choose a checkpoint on."""
    training = {video: copies for video, copies in paths.items() if claims.get(video) == "train"}
    recorded = {video: recorded_split(ledger, video, copies) for video, copies in training.items()}
    counts, held = Counter(filter(None, recorded.values())), set[str]()
    for subjects, members in sorted(group_videos(training, settings), key=lambda g: digest(min(g[1]))):
        known = [*map(recorded.get, members), *map(ledger.splits.get, sorted(subjects))]
        if not (split := next(filter(None, known), None)):
            split = neediest(counts, {"train": 1 - settings.val, "val": settings.val}, len(members))
            counts[split] += len(members)
        held.update(members if split == "val" else [])
    return held


def group_videos(paths: Mapping[str, list[str]], settings: Split) -> list[tuple[set[str], list[str]]]:
    """Videos that must share a split, with their folders. A copy in another folder ties the two together."""
    if settings.group_by == "video":
        return [(set(), [video]) for video in paths]
    tied: dict[str, frozenset[str]] = {}
    for copies in paths.values():
        folders = frozenset().union(*(tied.get(folder_of(path), {folder_of(path)}) for path in copies))
        tied |= dict.fromkeys(folders, folders)
    members = defaultdict(list)
    for video, copies in paths.items():
        members[tied[folder_of(copies[0])]].append(video)
    return [(set(folders), videos) for folders, videos in members.items()]


def neediest(counts: Counter[str], shares: Mapping[str, float], arriving: int) -> str:
    """An empty split first, so that three videos fill all three. Then the one furthest below its share."""
    wanted = [split for split, share in shares.items() if share > 0]
    empty = [split for split in wanted if not counts[split]]
    return (
        empty[0] if empty else min(wanted, key=lambda split: (counts[split] + arriving / 2) / shares[split])
    )
