"""The body model, 3D-CODED, and fitting both to a scan."""
