"""An image encoder's vector for each frame."""
