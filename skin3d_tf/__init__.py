"""Skin lesions on textured body scans: found, measured and followed. docs/python.md lists the public names."""
