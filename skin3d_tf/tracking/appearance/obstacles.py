"""What stands between the camera and a lesion: hair, ink, cloth, glare, or the edge of what was captured."""

from dataclasses import dataclass

import cv2
import numpy as np

from skin3d_tf.skin.atlas import covered
from skin3d_tf.skin.lines import HAIR, INK, disc, filled, lines_in, widened
from skin3d_tf.tracking.appearance.shading import GREY, Unlit, radii
from tf_meshcnn.mesh.core import lengths

# In logarithms. Light alone leaves skin within these of its own hue and brightness.
OTHER_HUE = 0.17
HUE_IN_SHADE = 0.2  # more, for each unit of shade: what light is left has come through skin, and is redder
BRIGHTNESS = (-1.3, 0.9)
NARROWEST_CLOTH = 1 / 6  # of a patch: a strap is wider than that, and a pen's line is not
EDGE_PX = 2  # over which a lens and a JPEG spread an edge
CLIPPED = 248  # of 255, on every channel
WINDOW_SHARE = 0.6  # of a patch, over which the skin's colour is taken
# a lesion stays within this many of its rough radii, and its edge fades over this rim
WIDEST = 1.4
RIM_MM = 0.7

OUT_OF_VIEW = "part of it is out of view"
UNDER_CLOTH = "clothing or a deep shadow touches it"
IN_GLARE = "glare lies on it"
UNDER_INK = "ink or a crease lies over it"
UNDER_HAIR = "hair or a pen line lies over it"
# The share of a lesion and its rim that each may hide. Hair is thin, so a change shows on both its sides.
TOLERATED = {OUT_OF_VIEW: 0.05, UNDER_CLOTH: 0.05, IN_GLARE: 0.1, UNDER_INK: 0.15, UNDER_HAIR: 0.55}


def of_skins_hue(ratios: np.ndarray) -> np.ndarray:
    """Whether colours have a skin's hue, in any light. ratios: (k, 3), the logarithms of theirs over its."""
    brightness = ratios @ GREY
    redder = ratios[:, 0] > brightness
    return lengths(ratios - brightness[:, None]) < OTHER_HUE + HUE_IN_SHADE * (-brightness).clip(0) * redder


def like_skin(ratios: np.ndarray) -> np.ndarray:
    """Whether they could be that skin's, in a light in which it can still be read."""
    brightness = ratios @ GREY
    return of_skins_hue(ratios) & (brightness > BRIGHTNESS[0]) & (brightness < BRIGHTNESS[1])


def _rim(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _cloth_in(patch: np.ndarray, beside: np.ndarray) -> np.ndarray:
    """Where something broad reaches in from the edge, that is not like the skin `beside` the lesion."""
    side = len(patch)
    logs = np.log(patch + np.float32(3))
    around = np.sort(logs[beside][::3], 0)
    skin = around[len(around) // 2]
    if like_skin(_rim(logs) - skin).all():
        return np.zeros((side, side), bool)
    other = ~like_skin(logs.reshape(-1, 3) - skin).reshape(side, side)
    narrowest = disc(round(NARROWEST_CLOTH * side) | 1)
    broad = cv2.morphologyEx(other.view(np.uint8), cv2.MORPH_OPEN, narrowest, borderValue=0)
    pieces = cv2.connectedComponents(broad)[1]
    return widened((pieces > 0) & np.isin(pieces, _rim(pieces)), EDGE_PX)


@dataclass(frozen=True, eq=False)
class Portrait:
    """A lesion in the middle of a patch.

    Attributes:
        unlit: The patch, with whatever is hidden painted over.
        obstacles: For each of `TOLERATED`, the pixels that it hides.
        step_mm: The side of a pixel.
        diameter_mm: The lesion's, roughly.
    """

    unlit: Unlit
    obstacles: dict[str, np.ndarray]
    step_mm: float
    diameter_mm: float

    @classmethod
    def of(cls, patch: np.ndarray, step_mm: float, diameter_mm: float) -> "Portrait":
        """Cloth and lines must come from beyond the lesion, so it is never taken for one, whatever its colour."""
        distances = radii(len(patch))
        reach_px = min((WIDEST * diameter_mm / 2 + RIM_MM) / step_mm, 0.35 * len(patch))
        beyond = distances > reach_px
        blank = widened(~covered(patch), EDGE_PX)
        patch = filled(patch, blank)
        hair = lines_in(patch, step_mm, HAIR, beyond)
        patch = filled(patch, hair)
        ink = lines_in(patch, step_mm, INK, distances > reach_px + INK.width_mm / 2 / step_mm)
        patch = filled(patch, ink)
        cloth = _cloth_in(patch, beyond & (distances < 0.45 * len(patch)))
        glare = widened(cv2.inRange(patch, (CLIPPED,) * 3, (255,) * 3) > 0, EDGE_PX) & ~cloth
        obstacles = {OUT_OF_VIEW: blank, UNDER_CLOTH: cloth, IN_GLARE: glare, UNDER_INK: ink, UNDER_HAIR: hair}
        not_skin = ~beyond | widened(hair | ink, 1)
        unlit = Unlit.of(filled(patch, cloth | glare), not_skin, WINDOW_SHARE * len(patch))
        return cls(unlit, obstacles, step_mm, diameter_mm)

    @property
    def hidden(self) -> np.ndarray:
        return np.logical_or.reduce(list(self.obstacles.values()))

    @property
    def under_broad(self) -> np.ndarray:
        return self.obstacles[OUT_OF_VIEW] | self.obstacles[UNDER_CLOTH]

    @property
    def core(self) -> np.ndarray:
        """The pixels within the lesion's rough radius."""
        return radii(len(self.unlit.skin)) <= max(self.diameter_mm / 2 / self.step_mm, 2)

    def obstacle_on(self, lesion: np.ndarray) -> str:
        """What hides too much of these pixels, if anything does."""
        return next((name for name, most in TOLERATED.items() if self.obstacles[name][lesion].mean() > most), "")
