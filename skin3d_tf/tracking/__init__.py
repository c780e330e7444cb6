"""Matching lesions between visits. NumPy and SciPy alone."""
