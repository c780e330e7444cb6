"""Labelled dies, and what the networks learn from."""
