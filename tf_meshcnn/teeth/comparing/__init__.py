"""Teeth over time: what moved, what wore, and where the gum receded."""
