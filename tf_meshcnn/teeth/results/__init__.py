"""The files and pages of a segmented scan, and of what is made from such results."""
