"""Show a person what was read of a ruler, so that a wrong scale can be seen."""

import cv2
import numpy as np

from skin3d_tf.rulers.reading import Ruler

COLOUR = (255, 0, 255)
BAR_MM = 10


def with_reading(image: np.ndarray, ruler: Ruler | None) -> np.ndarray:
    """A photograph with the ticks that were read, and along them a labelled bar. Without a ruler, itself."""
    if not ruler:
        return image
    drawn = image.copy()
    pitch_px = 1 / ruler.mm_per_pixel
    width = max(1, round(pitch_px / 8))
    x, y = (ruler.ticks[:, 1] - ruler.ticks[:, 0]).sum(0)
    along = np.array([y, -x]) / np.hypot(x, y)
    bar = ruler.ticks[0].mean(0) + np.outer([0, BAR_MM * pitch_px], along)
    cv2.polylines(drawn, list(np.rint([*ruler.ticks, bar]).astype(np.int32)), False, COLOUR, width, cv2.LINE_AA)
    font = cv2.FONT_HERSHEY_SIMPLEX, max(pitch_px / 40, 0.4)
    label = f"{BAR_MM} mm" + "?" * ruler.glimpsed
    size = np.array(cv2.getTextSize(label, *font, width)[0])
    corner = (bar.mean(0) - size / 2).clip(
        0, np.subtract(image.shape[1::-1], size)
    )  # on the ruler, where it hides no skin
    cv2.rectangle(drawn, *np.rint([corner - 2, corner + size + 2]).astype(int).tolist(), (255, 255, 255), cv2.FILLED)
    corner[1] += size[1]
    return cv2.putText(drawn, label, np.rint(corner).astype(int).tolist(), *font, COLOUR, width, cv2.LINE_AA)
