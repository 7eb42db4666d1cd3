"""Confident boxes whose class is spoken nearby."""
