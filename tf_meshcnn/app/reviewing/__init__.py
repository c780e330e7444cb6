"""The parts of the review server: which results it lists, one result under correction, and what outlives it."""
