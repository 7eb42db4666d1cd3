"""A Faster R-CNN trained on boxes in EPIC-KITCHENS format."""
