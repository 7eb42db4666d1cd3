from showtell.assets.detections.stage import CHOICE_OF_DETECTOR
from showtell.assets.stage import Stage

narration_matches = Stage(
    name="narration_matches",
    group="pseudo_labels",
    description="The spoken words that name one of the detector's classes, each with its sentence.",
    work="narration_matches.match:match",
    needs=("narration", "epic_detector"),
    watches=(*CHOICE_OF_DETECTOR, "epic.nouns"),
    cost=(0.03, 4_000),
)
