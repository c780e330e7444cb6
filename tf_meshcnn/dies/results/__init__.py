"""The files and pages of a result, and its review."""
