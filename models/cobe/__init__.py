"""Contextualized object embeddings: detects objects together with their state and context."""
