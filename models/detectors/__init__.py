"""Object detectors, and the Faster R-CNN parts that COBE shares with them."""
