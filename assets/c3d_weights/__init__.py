"""C3D's weights: published, from a file, or trained on labelled clips."""
