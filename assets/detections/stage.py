from showtell.assets.detections.detectron2_config import config_files
from showtell.assets.stage import Stage

CHOICE_OF_DETECTOR = tuple(
    f"detector.{key}"
    for key in ("model", "config", "classes", "classes_from", "max_nouns", "min_spoken", "refit")
)

detections = Stage(
    name="detections",
    group="pseudo_labels",
    description="The detector's boxes down to a low score, only on the frames near a matched word.",
    work="detections.detect:detect",
    needs=("frames", "narration_matches", "epic_detector"),
    settings=("detector.min_score",),
    watches=(*CHOICE_OF_DETECTOR, "detector.short_side", "pseudo_boxes.window_s"),
    finds=config_files,
    cost=(0.63, 4_400),
)
