"""C3D's fc6 for each 16-frame clip."""
