"""Whether two sightings that no ties join are of one lesion: their lines of sight meet, and the skin there is alike.

Lengths are as in `cameras`, but for those in pixels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skin3d_tf.tracking.register.cameras import Cameras
from skin3d_tf.tracking.register.picture import Picture
from skin3d_tf.tracking.register.spreading import spread
from skin3d_tf.tracking.register.ties import Ties, fitted, sampled, standardised
from skin3d_tf.tracking.register.warp import Columns
from tf_meshcnn.mesh.core import tangent_axes, unit

FARTHEST = 1.0  # from the middle of the skin
APART_RADIANS = 0.17  # lines of sight that differ by more give a point, and not just a line
# About how high and how large the skin in a picture is, over which other lesions lie at random.
SKIN_HEIGHT = 0.8
SKIN_AREA = 0.25
LEAST_FACING = 0.15  # a cosine: skin seen at 81 degrees
SLANTS = 500
FITTED_SLANTS = 4
REACH_PX = 56  # of the skin that is read around a lesion
SAMPLED_PX = 20  # around it, by which the slants are ranked
USUAL_CORRELATION = 0.8  # one spot fits any other about this well
# What each tie around it counts for. Of 770 wrong pairs on generated bodies, 4% had four, and one had over seven.
WITNESS_NATS = 0.6


def _all_around(count: int) -> np.ndarray:
    """Evenly spread directions, on Fibonacci's spiral."""
    heights = np.linspace(-1, 1, count)
    around = np.sqrt(1 - heights**2) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * np.arange(count))
    return np.c_[around.real, around.imag, heights]


_TICKS = np.linspace(-SAMPLED_PX, SAMPLED_PX, 25)
_DISC = np.array([(x, y, 1) for x in _TICKS for y in _TICKS if np.hypot(x, y) <= SAMPLED_PX], "f4").T
_NORMALS = _all_around(SLANTS)
_TANGENTS = tangent_axes(_NORMALS)


@dataclass(frozen=True, eq=False)
class Sheaves(Columns):
    """The lines of sight to each lesion. Their squared distances from p sum to (p, 1) @ `forms` (k, 4, 4) @ (p, 1)."""

    forms: np.ndarray

    @classmethod
    def of(cls, origins: np.ndarray, directions: np.ndarray, lesions: np.ndarray, count: int) -> "Sheaves":
        across = np.eye(3) - directions[:, :, None] * directions[:, None]
        offsets = np.dstack([across, -across @ origins[..., None]])
        forms = np.zeros((count, 4, 4))
        np.add.at(forms, lesions, offsets.transpose(0, 2, 1) @ offsets)
        return cls(forms)

    @property
    def located(self) -> np.ndarray:
        return np.linalg.eigvalsh(self.forms[:, :3, :3])[:, 0] > APART_RADIANS**2 / 2

    def nearest(self) -> tuple[np.ndarray, np.ndarray]:
        """The points (k, 3) where that sum is least, and the sums."""
        points = -np.linalg.solve(self.forms[:, :3, :3] + 1e-9 * np.eye(3), self.forms[:, :3, 3:])[..., 0]
        return points, self.forms[:, 3, 3] + (self.forms[:, 3, :3] * points).sum(1)


@dataclass(frozen=True)
class Meeting:
    """Two lesions may be one at a `point`. So many `rivals` would come as near to that by chance."""

    lesions: tuple[int, int]
    point: np.ndarray
    rivals: float


def lines_of_sight(cameras: Cameras, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A point (k, 3) on each, and its direction away from the camera."""
    near, far = (cameras.points(pixels, np.full(len(pixels), depth)) for depth in (0, 1))
    return near, unit(far - near)


def meetings(sheaves: Sheaves, may_be_one: np.ndarray, least: float, most: float) -> list[Meeting]:
    """Of the pairs that `may_be_one` (k, k), those whose lines miss by under `most`. Less than `least` is luck."""
    own = sheaves.nearest()[1]
    located = sheaves.located
    found = []
    for one in range(len(sheaves)):
        others = one + 1 + np.flatnonzero(may_be_one[one, one + 1 :])
        points, sums = Sheaves(sheaves.forms[one] + sheaves.forms[others]).nearest()
        misses = np.sqrt((2 * (sums - own[one] - own[others])).clip(least**2))
        on_a_point = len(sheaves) * np.pi * misses**2 / SKIN_AREA
        on_a_line = (~located).sum() * 2 * misses / SKIN_HEIGHT
        rivals = np.where(located[one] | located[others], on_a_point, on_a_line)
        near = np.flatnonzero((misses < most) & (np.linalg.norm(points, axis=1) < FARTHEST))
        found += [Meeting((one, int(others[k])), points[k], float(rivals[k])) for k in near]
    return found


def _looks(picture: Picture, centre: np.ndarray, steps: np.ndarray) -> np.ndarray:
    frames = np.hstack([steps, np.tile(centre, (len(steps), 1, 1))])
    return standardised(sampled(picture.grain, frames, _DISC))[0]


def best_tie(
    pictures: Sequence[Picture], pixels: np.ndarray, slopes: np.ndarray, directions: np.ndarray
) -> tuple[Ties, float]:
    """Tie two pictures at a lesion, however its skin is slanted.

    Args:
        pictures: Two of one visit.
        pixels: (2, 2), the lesion in each.
        slopes: (2, 3, 2), how those move with its place in space.
        directions: (k, 3), all the lines of sight to it, which its skin must face.

    Returns:
        The tie, which is empty if no slant fits; and the share of other lesions that would fit as well.
    """
    facing = (_NORMALS @ directions.T < -LEAST_FACING).all(1)
    if not facing.any():
        return Ties.empty(), 1.0
    parts, centres = zip(*(picture.around(pixel, REACH_PX) for picture, pixel in zip(pictures, pixels)))
    steps = _TANGENTS[facing] @ slopes[:, None] / np.sqrt(np.linalg.norm(slopes, 2, (1, 2)).prod())
    likeness = np.einsum("kn,kn->k", *map(_looks, parts, centres, steps))
    maps = np.linalg.solve(*steps[:, np.argsort(-likeness)[:FITTED_SLANTS]])
    here, there = (np.tile(centre, (len(maps), 1)) for centre in centres)
    ties, holds = fitted(parts[0].grain, parts[1].grain, Ties(here, there, maps, np.zeros(len(maps))))
    if not holds.any():
        return Ties.empty(), 1.0
    tie = ties[np.argsort(holds * ties.correlation)[-1:]]
    larger = int(np.linalg.det(tie.maps[0]) >= 1)  # the picture with more cells on that skin
    witnesses = len(spread(parts[larger], parts[1 - larger], tie.reversed() if larger else tie, Ties.empty()))
    share = (1 - tie.correlation[0]) / (1 - USUAL_CORRELATION) * np.exp(-WITNESS_NATS * witnesses)
    return Ties(pixels[:1], pixels[1:], tie.maps, tie.correlation), float(share)
