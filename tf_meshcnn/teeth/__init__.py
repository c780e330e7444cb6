"""From a dental scan to its teeth, their numbers and their margins."""
