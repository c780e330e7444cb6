"""The commands for teeth, as functions on files."""
