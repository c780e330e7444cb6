"""How much blurrier, fainter and lighter one visit shows the skin than another, from the spots that both have."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.skin.atlas import covered
from skin3d_tf.skin.lines import LEVELS_PER_NAT
from skin3d_tf.skin.skins import Skin
from skin3d_tf.tracking.appearance.shading import blurred, radii
from skin3d_tf.tracking.register.ties import LEAST_CORRELATION, standardised
from skin3d_tf.tracking.register.warp import Columns, Sites, Warp
from tf_meshcnn.mesh.core import tangent_axes

# the patches around spots, from which the optics are measured
SAMPLE_PX = 25
SAMPLE_STEP_MM = 0.5
SAMPLE_BLUR_MM = 0.6
FEWEST_SAMPLES = 5
NEAR_SAMPLES = 15
CANDIDATES = 60
LIKE_LIGHT = 0.1  # a difference in `Optics.light` that doubles a spot's distance
MOST_BLUR_MM2 = 4.0
MOST_RIM_STEP = 0.3  # in log brightness


@dataclass(frozen=True, eq=False)
class Optics(Columns):
    """How another visit shows the skin at some sites, against this one.

    Attributes:
        blur: (k,), the variance of its further blur in square millimetres; negative if it is sharper.
        gain: (k,), its factor on a spot's darkness.
        light: (k, 3), the logarithm of its factor on the skin's colour.
    """

    blur: np.ndarray
    gain: np.ndarray
    light: np.ndarray

    @classmethod
    def unchanged(cls, count: int) -> "Optics":
        return cls(np.zeros(count), np.ones(count), np.zeros((count, 3)))

    def reversed(self) -> "Optics":
        return Optics(-self.blur, 1 / self.gain, -self.light)


def _further_blur(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance in pixels and the log gain that turn each of some patches (k, side, side) into its twin.

    A little blur adds half its variance times the Laplacian, so both come from one linear fit, beside a shift and a
    slope of light.
    """
    mean = (first + second) / 2
    middle = mean[:, 1:-1, 1:-1]
    left, right, up, down = mean[:, 1:-1, :-2], mean[:, 1:-1, 2:], mean[:, :-2, 1:-1], mean[:, 2:, 1:-1]
    rows, columns = np.indices(middle.shape, "f4")[1:]
    terms = [(left + right + up + down - 4 * middle) / 2, middle, right - left, down - up, rows, columns, 1 + 0 * rows]
    design = np.stack(terms, 1).reshape(len(mean), len(terms), -1).astype(float)
    change = (second - first)[:, 1:-1, 1:-1].reshape(len(mean), -1, 1)
    fit = np.linalg.solve(design @ design.transpose(0, 2, 1) + 1e-9 * np.eye(len(terms)), design @ change)
    return fit[:, 0, 0], fit[:, 1, 0]


def _skins(patches: list[np.ndarray]) -> np.ndarray:
    """(2, k, 3): the colour of the skin in each visit's patches."""
    return np.array([np.median(own.reshape(len(own), SAMPLE_PX**2, 3)[:, ::3], 1) + 1 for own in patches])


def _sampled_optics(patches: list[np.ndarray]) -> Optics:
    """From each visit's patches (k, side, side, 3) around the same spots."""
    skins = _skins(patches)
    first, second = (1 - (own / skin[:, None, None]).mean(3).astype("f4") for own, skin in zip(patches, skins))
    least = (SAMPLE_BLUR_MM / SAMPLE_STEP_MM) ** 2
    blur = np.zeros(len(first))
    for _ in range(2):
        equalised = (
            np.array([blurred(patch, least + max(variance, 0)) for patch, variance in zip(own, sign * blur)])
            for own, sign in ((first, 1), (second, -1))
        )
        further, gain = _further_blur(*equalised)
        blur = (blur + further).clip(*np.array([-1, 1]) * MOST_BLUR_MM2 / SAMPLE_STEP_MM**2)
    return Optics(blur * SAMPLE_STEP_MM**2, np.exp(gain.clip(-1, 1)), np.log(skins[1] / skins[0]))


def _one_spot(patches: list[np.ndarray]) -> np.ndarray:
    """Which pairs of patches show the same spot, and no edge of the body."""
    greys = [np.log(own.mean(3, dtype="f4") + 1) for own in patches]
    rim = radii(SAMPLE_PX) > SAMPLE_PX // 2
    even = [np.ptp(own[:, rim], axis=1) < MOST_RIM_STEP for own in greys]
    looks = (standardised(LEVELS_PER_NAT * own.reshape(-1, SAMPLE_PX**2))[0] for own in greys)
    return even[0] & even[1] & (np.einsum("kn,kn->k", *looks) > LEAST_CORRELATION)


class OpticsField:
    """The optics around any site: the median over the nearest spots that both visits show, since most do not change.

    Between views `from_any_side`, half of the darkest spots may be hidden in one, or be the body's edge.
    """

    def __init__(self, first: Skin, second: Skin, spots: Warp, from_any_side: bool = False) -> None:
        steps = SAMPLE_STEP_MM * tangent_axes(spots.normals)
        patches = [
            first.patches(spots.points, steps, SAMPLE_PX, hair=False),
            second.patches(spots.reach, steps @ spots.maps, SAMPLE_PX, hair=False),
        ]
        whole = (covered(patches[0]) & covered(patches[1])).all((1, 2))
        if from_any_side:
            whole &= _one_spot(patches)
        self._spots = spots[whole]
        self._patches = [own[whole] for own in patches]
        self._lights = np.diff(np.log(_skins(self._patches)), axis=0)[0]
        self._samples = Optics.unchanged(len(self._spots))
        self._measured = np.zeros(len(self._spots), bool)

    def _near(self, spots: Sites, sites: Sites) -> Optics:
        """Contrast goes with the light, so a spot that is lit otherwise than the nearest counts as farther off.

        A spot is measured when it is first needed.
        """
        if len(spots) < FEWEST_SAMPLES:
            return Optics.unchanged(len(sites))
        gaps, rows = cKDTree(spots.keys).query(sites.keys, min(CANDIDATES, len(spots)))
        unlike = np.linalg.norm(self._lights[rows] - self._lights[rows[:, :1]], axis=2) / LIKE_LIGHT
        rows = np.take_along_axis(rows, (gaps * (1 + unlike**2)).argsort(1)[:, :NEAR_SAMPLES], 1)
        if len(fresh := np.unique(rows[~self._measured[rows]])):
            self._samples[fresh] = _sampled_optics([own[fresh] for own in self._patches])
            self._measured[fresh] = True
        near = self._samples[rows]
        return Optics(np.median(near.blur, 1), np.median(near.gain, 1), np.median(near.light, 1))

    def forward(self, sites: Sites) -> Optics:
        """At sites of the first visit."""
        return self._near(self._spots, sites)

    def backward(self, sites: Sites) -> Optics:
        """At sites of the second."""
        return self._near(self._spots.reversed(), sites).reversed()
