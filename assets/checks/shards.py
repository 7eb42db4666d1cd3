from showtell.assets.errors import Damaged
from showtell.assets.project import Project
from showtell.assets.shards.integrity import damaged_tars
from showtell.assets.shards.reader import Shards
from showtell.assets.stage import Verdict
from showtell.assets.store.checked import Checked
from showtell.assets.store.folder import as_list
from showtell.assets.store.ledger import Ledger
from showtell.assets.store.state import State

NAMED = 5


def one_split_each(project: Project, state: State) -> Verdict:
    try:
        holdings = Shards.of(project.store, state).holdings
    except Damaged as error:
        return Verdict(False, str(error))
    placed = holdings.group_by(["video_id", "video", "split"], use_threads=False).aggregate([])
    splits = Ledger(project.store).splits
    clashes = [
        f"{path} is in {split} and in {other}"
        for video, path, split in zip(*map(as_list, placed.columns), strict=True)
        if (other := splits.setdefault(f"id:{video}", split)) != split
    ]
    if clashes:
        return Verdict(False, f"{'; '.join(clashes[:NAMED])}.", {"videos in two splits": len(clashes)})
    return Verdict(True, "Each video is in one split.", {"videos in two splits": 0})


def match_index(project: Project, state: State) -> Verdict:
    try:
        shards = Shards.of(project.store, state)
    except Damaged as error:
        return Verdict(False, str(error))
    damaged = damaged_tars(project.store, shards, Checked(project.store.root, state.record.asset))
    counts = {"tars": len(shards.tars), "damaged tars": len(damaged)}
    if damaged:
        remedy = f"`showtell run --select {state.record.asset}` rebuilds them."
        return Verdict(False, f"These differ from the index: {', '.join(damaged[:NAMED])}. {remedy}", counts)
    return Verdict(True, "The tars match their index.", counts)
