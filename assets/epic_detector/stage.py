from showtell.assets.stage import Stage

OFF_NOTE = "Set epic.boxes, epic.images and epic.nouns, and detector.model to epic to label with it."

epic_detector = Stage(
    name="epic_detector",
    group="pseudo_labels",
    description="A Faster R-CNN trained on boxes in EPIC-KITCHENS format, and then pinned.",
    work="epic_detector.fit:fit",
    needs=("videos",),
    settings=("epic.images", "epic.engine", "epic.refit", "epic.network", "epic.training"),
    watches=("epic.boxes", "epic.nouns"),
    off=lambda settings: None if settings.epic.boxes else OFF_NOTE,
    per_video=False,
    pinned=True,
)
