"""The default settings and the paper's: two configurations of the same parts."""

from dataclasses import dataclass
from pathlib import Path

from skin3d_tf.shipped import DETECTOR_MODEL

MAX_LESIONS = 10_000  # on one scan
# The detector is trained and run at scales between these two. The first is about that of a whole body's texture.
DETECTOR_MM_PER_PIXEL = 0.5
FINEST_MM_PER_PIXEL = 0.33
# The skin in a box around its lesion. Annotators leave some, and it keeps small boxes near an anchor.
BOX_MARGIN_PX = 2
CELL_PX = 8  # the shipped detector's largest stride, so that a piece which moves by whole cells keeps its features


@dataclass(frozen=True)
class Config:
    """`paper` selects the paper's steps wherever the defaults differ; docs/papers.md lists them.

    Attributes:
        model: the detector's folder.
        threshold: the least score of a lesion.
        tile_px, overlap_px: the side of the windows that are searched, and what neighbours share.
        max_iou: of two boxes that overlap by more, only the better is kept.
        resizes: whether an image is brought to the detector's scale and searched again smaller, or taken as it is.
        exhaustive: whether the detector searches all the skin, and not only the places that the screen marks.
    """

    paper: bool = False
    model: Path = DETECTOR_MODEL
    threshold: float = 0.5
    tile_px: int = 512
    overlap_px: int = 32
    max_iou: float = 0.25
    resizes: bool = True
    exhaustive: bool = False


DEFAULT = Config()
PAPER = Config(paper=True, threshold=0.5, tile_px=1024, overlap_px=0, max_iou=0.01, resizes=False, exhaustive=True)
