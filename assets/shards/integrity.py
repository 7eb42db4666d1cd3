"""Holds tars against their index."""

import tarfile
import zlib
from collections import defaultdict
from itertools import groupby
from operator import itemgetter

import pyarrow.compute as pc

from showtell.assets.shards.reader import Shards
from showtell.assets.store.checked import Checked
from showtell.assets.store.folder import Folder, Row
from showtell.assets.store.store import Store


def members_in(folder: Folder, tar: str) -> dict[str, list[Row]]:
    """By sample key, as the index lists them."""
    members = defaultdict(list)
    with folder.open(tar) as file, tarfile.open(fileobj=file, mode="r:") as archive:
        for member in archive:
            key, _, name = member.name.partition(".")
            content = archive.extractfile(member)
            crc = zlib.crc32(content.read() if content else b"")
            members[key].append({"name": name, "offset": member.offset_data, "size": member.size, "crc": crc})
    return members


def matches_index(folder: Folder, tar: str, rows: list[Row]) -> bool:
    try:
        found = members_in(folder, tar)
    except FileNotFoundError, tarfile.TarError:
        return False
    return [(key, len(members)) for key, members in found.items()] == [
        (row["key"], len(row["members"])) for row in rows
    ] and all(
        value in (None, member[name])  # 0.1.0 listed no crc
        for row in rows
        for member, listed in zip(found[row["key"]], row["members"], strict=True)
        for name, value in listed.items()
    )


def damaged_tars(store: Store, shards: Shards, checked: Checked) -> list[str]:
    place = store.locate(shards.folder)
    if not (touched := [tar for tar in shards.tars if not checked.trusts(f"{place}/{tar}")]):
        return []
    listed = groupby(shards.rows(pc.field("shard").isin(touched)), itemgetter("shard"))
    return sorted(tar for tar, rows in listed if not matches_index(shards.folder, tar, list(rows)))
