"""COBE put to use: on one picture or video, and as an index of the library."""
