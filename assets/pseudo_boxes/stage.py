from showtell.assets.checks.declared import ENOUGH_BOXES
from showtell.assets.stage import Stage

pseudo_boxes = Stage(
    name="pseudo_boxes",
    group="pseudo_labels",
    description="The boxes over the threshold whose own class is spoken nearby.",
    work="pseudo_boxes.select:select",
    needs=("detections", "narration_matches"),
    settings=("pseudo_boxes.threshold", "pseudo_boxes.window_s"),
    watches=("pseudo_boxes.neighbours", "pseudo_boxes.neighbour_iou"),
    checks=(ENOUGH_BOXES,),
    cost=(0.02, 2_000),
)
