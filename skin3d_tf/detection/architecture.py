"""What a detector's manifest says about its network and about the pictures that it takes."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from skin3d_tf.config import DETECTOR_MM_PER_PIXEL
from skin3d_tf.shipped import DETECTOR_KIND
from tf_meshcnn.app import stored
from tf_meshcnn.app.errors import parsing

ANCHOR_SIZES_PX = (8, 16, 24, 32)  # the paper's, as are the ratios
ASPECT_RATIOS = (0.75, 1.0, 1.25)


@dataclass(frozen=True)
class Architecture:
    """The defaults are those of models whose manifest has only a name.

    Attributes:
        last_level: where the ResNet-50 is cut. Level k has a stride of 2^k.
        filters: of the feature pyramid.
        hidden: units in each layer of the box head.
        roi_cells: the side of a region's features.
        local_contrast: whether differences from the surrounding skin are amplified first.
        finest_mm, coarsest_mm: the range of a pixel's size in training. Other pictures are resized into it.
    """

    last_level: int
    filters: int
    hidden: int
    roi_cells: int
    local_contrast: bool = False
    finest_mm: float = DETECTOR_MM_PER_PIXEL
    coarsest_mm: float = DETECTOR_MM_PER_PIXEL

    @property
    def levels(self) -> range:
        return range(2, self.last_level + 1)

    def searched_at(self, mm_per_pixel: float) -> float:
        """The millimetres to a pixel at which a picture of this scale is searched."""
        return min(max(mm_per_pixel, self.finest_mm), self.coarsest_mm)

    def for_manifest(self) -> dict[str, Any]:
        return {"settings": asdict(self)}


ARCHITECTURES = {
    "default": Architecture(last_level=3, filters=64, hidden=128, roi_cells=5),
    "paper": Architecture(last_level=5, filters=256, hidden=1024, roi_cells=7),
}


def read_architecture(model: Path) -> Architecture:
    """Raises InputError unless `model` is a detector's folder."""
    manifest = stored.read_manifest(Path(model), DETECTOR_KIND)
    with parsing(Path(model) / stored.MANIFEST, f"manifest of a {DETECTOR_KIND}"):
        if "settings" in manifest:
            return Architecture(**manifest["settings"])
        return ARCHITECTURES[manifest["architecture"]]
