"""The language model's vector of each matched word."""
