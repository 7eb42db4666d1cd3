from showtell.assets.stage import Stage

detections = Stage(
    name="detections",
    group="pseudo_labels",
    description="The detector's boxes down to a low score, only on the frames near a matched word.",
    work="detections.detect:detect",
    needs=("frames", "narration_matches", "epic_detector"),
    settings=("detector.min_score",),
    watches=("detector.model", "detector.short_side", "pseudo_boxes.window_s"),
    cost=(3.3, 5_500),
)
