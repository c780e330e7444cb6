"""Labelled and generated arches, for training and scoring."""
