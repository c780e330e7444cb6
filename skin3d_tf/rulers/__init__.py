"""Read a photograph's scale from a ruler in it."""
