"""Where the shipped skin models are."""

from pathlib import Path

WEIGHTS = Path(__file__).parent / "weights"
DETECTOR_MODEL = WEIGHTS / "detector"
DETECTOR_KIND = "lesion detector"
SCREEN_MODEL = WEIGHTS / "screen"
SCREEN_KIND = "lesion screen"
CODED_MODEL = WEIGHTS / "coded"
CODED_KIND = "3D-CODED model"
BODY_MODEL = WEIGHTS / "body"
BODY_KIND = "body model"
