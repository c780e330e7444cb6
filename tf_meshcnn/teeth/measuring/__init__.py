"""A tooth's margin, axes, landmarks and sizes, and the form of the arch."""
