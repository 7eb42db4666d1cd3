from showtell.assets.stage import Check

FEW_SET_ASIDE = Check(
    "few_videos_set_aside",
    "At most checks.max_set_aside of the videos were set aside, here or upstream.",
    "checks.yields:few_set_aside",
)
ENOUGH_NARRATION = Check(
    "narration_coverage",
    "At least checks.min_narrated of the videos have narration.",
    "checks.yields:enough_narration",
)
ENOUGH_BOXES = Check(
    "pseudo_box_yield",
    "There are enough boxes to train on, and every often-spoken class has some.",
    "checks.yields:enough_boxes",
)
OF_SHARDS = (
    Check(
        "no_video_in_two_splits",
        "Each video's samples are in one split, the one that the ledger gives it.",
        "checks.shards:one_split_each",
        blocking=True,
    ),
    Check(
        "shards_match_index",
        "Each tar holds exactly the samples that the index lists, byte for byte.",
        "checks.shards:match_index",
        blocking=True,
    ),
    FEW_SET_ASIDE,
)
OF_CHECKPOINTS = (
    Check(
        "beats_baseline_on_val",
        "The model scores higher on the val videos than its best baseline.",
        "checks.models:beats_baseline",
    ),
    Check(
        "no_worse_than_promoted",
        "The model is no worse on today's val videos than the promoted checkpoint, which it then replaces.",
        "checks.models:no_worse",
    ),
)
