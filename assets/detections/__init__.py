"""The detector's boxes on the frames near a spoken class name."""
