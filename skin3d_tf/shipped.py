"""Where the shipped skin models are."""

from pathlib import Path

WEIGHTS = Path(__file__).parent / "weights"
DETECTOR_MODEL, DETECTOR_KIND = WEIGHTS / "detector", "lesion detector"
CODED_MODEL, CODED_KIND = WEIGHTS / "coded", "3D-CODED model"
BODY_MODEL, BODY_KIND = WEIGHTS / "body", "body model"
