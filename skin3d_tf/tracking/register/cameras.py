"""Where the photographs of one visit were taken from, as far as the person kept still.

A picture's pixels are counted from its middle, in units of its long side. All pictures are taken to have one lens.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from skin3d_tf.tracking.register.ties import Ties, turn_of
from skin3d_tf.tracking.register.warp import Columns
from tf_meshcnn.mesh.rigid import nearest_orthogonal

POINTS = 50  # of each picture, that the cameras are fitted to
NEAR = 0.01  # a tie holds this far around it
RADIANS_PER_SCATTER = 2.0  # between two views of a cylinder, for each unit by which its log areas scatter
WIDEST_RADIANS = 1.1  # as a first guess, since views that are further apart are seldom tied
MOST_ROUNDS = 50
LEAST_DAMPING = 1e-6
SETTLED = 0.005  # the share of the cost that a round must still save
# At first the rough turns hold, while the shifts, the depths and the perspective begin at 0 and find their values.
STIFFNESS = (30, 30, 30, 3, 0.1, 0.1)
DEPTH_STIFFNESS = 0.1
PERSPECTIVE_STIFFNESS = 0.01
STRAY = 0.001  # a miss beyond this counts for ever less
NUDGE = 1e-6

Tied = Mapping[tuple[int, int], Ties]


@dataclass(frozen=True, eq=False)
class Cameras(Columns):
    """A point is turned (k, 3, 3), enlarged (k,), shifted (k, 2), and divided by 1 + `perspective` (k,) * its depth.

    The perspective is a picture's long side over its focal length.
    """

    turns: np.ndarray
    zooms: np.ndarray
    shifts: np.ndarray
    perspective: np.ndarray

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """(k, 2): where each sees its own one of `points` (k, 3)."""
        seen = self.zooms[:, None] * np.einsum("kij,kj->ki", self.turns, points)
        return (seen[:, :2] + self.shifts) / (1 + self.perspective * seen[:, 2])[:, None]

    def points(self, pixels: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """(k, 3): the reverse."""
        seen = np.c_[pixels * (1 + self.perspective * depths)[:, None] - self.shifts, depths]
        return np.einsum("kij,ki->kj", self.turns, seen) / self.zooms[:, None]

    def slopes(self, points: np.ndarray) -> np.ndarray:
        """(k, 3, 2): how those pixels move with the points."""
        return np.stack([self.pixels(points + step) - self.pixels(points) for step in NUDGE * np.eye(3)], 1) / NUDGE

    def about(self, origin: np.ndarray) -> "Cameras":
        """With that point as the origin, and a unit that gives them a median zoom of 1."""
        zooms = self.zooms / (1 + self.perspective * self.zooms * (self.turns[:, 2] @ origin))
        shifts = self.pixels(np.tile(origin, (len(self), 1)))
        return Cameras(self.turns, zooms / np.median(zooms), shifts, self.perspective)

    def moved(self, steps: np.ndarray, perspective: float = 0.0) -> "Cameras":
        """By `steps` (k, 6): a rotation vector, a log zoom and a shift."""
        turns = Rotation.from_rotvec(steps[:, :3]).as_matrix() @ self.turns
        zooms = self.zooms * np.exp(steps[:, 3])
        return Cameras(turns, zooms, self.shifts + steps[:, 4:], self.perspective + perspective)


@dataclass(frozen=True, eq=False)
class _Views(Columns):
    """Each row is a `point` that lies `here` in the picture `own`, and `there` in the picture `other`."""

    point: np.ndarray
    own: np.ndarray
    other: np.ndarray
    here: np.ndarray
    there: np.ndarray

    def misses(self, own: Cameras, other: Cameras, depths: np.ndarray) -> np.ndarray:
        return other[self.other].pixels(own[self.own].points(self.here, depths[self.point])) - self.there

    def lengths(self, cameras: Cameras, depths: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.misses(cameras, cameras, depths), axis=1)


def _views(tied: Tied, count: int) -> _Views:
    """Points from all over each picture's ties, in every picture that they lead to."""
    found = []
    first = 0
    for own in range(count):
        ways = {other: ties for (one, other), ties in tied.items() if one == own}
        points = np.vstack([ties.here[:: 1 + len(ties) * len(ways) // POINTS] for ties in ways.values()])
        for other, ties in ways.items():
            seen, rows = ties.at(points, NEAR)
            found.append(
                _Views(first + rows, np.full(len(rows), own), np.full(len(rows), other), seen.here, seen.there)
            )
        first += len(points)
    return reduce(add, found)


def _rough_turn(ties: Ties) -> np.ndarray:
    """From one camera to the other. A body is convex, so the other stands on the side where it sees the skin larger."""
    areas = np.log(np.linalg.det(ties.maps))
    near = cKDTree(ties.here).query_pairs(4 * NEAR, output_type="ndarray").T
    slope = (areas[near[1]] - areas[near[0]]) @ (ties.here[near[1]] - ties.here[near[0]])
    x, y = min(RADIANS_PER_SCATTER * areas.std(), WIDEST_RADIANS) * slope / (np.linalg.norm(slope) + 1e-12)
    roll = np.angle(turn_of(ties.maps).sum())
    return (Rotation.from_rotvec([0, 0, roll]) * Rotation.from_rotvec([-y, x, 0])).as_matrix()


def _rough_cameras(tied: Tied, count: int) -> Cameras:
    """With the turns (Arie-Nachimson et al. 2012) and the zooms that agree best with all pairs'."""
    blocks = np.zeros((count, 3, count, 3))
    for (one, other), ties in tied.items():
        blocks[other, :, one] = np.sqrt(len(ties)) * _rough_turn(ties)
    weights = np.repeat(np.linalg.norm(blocks, axis=(1, 3)).sum(1) ** -0.5, 3)
    matrix = weights[:, None] * blocks.reshape(3 * count, -1) * weights
    turns = nearest_orthogonal(np.linalg.eigh(matrix + matrix.T)[1][:, -3:].reshape(count, 3, 3))
    ones, others = np.eye(count)[np.transpose(list(tied))]
    areas = np.log([np.median(np.linalg.det(ties.maps)) for ties in tied.values()])
    zooms = np.exp(np.linalg.lstsq(others - ones, areas / 2, rcond=None)[0])
    proper = turns * np.linalg.det(turns)[:, None, None]
    return Cameras(proper, zooms, np.zeros((count, 2)), np.zeros(count))


def _slopes(views: _Views, cameras: Cameras, depths: np.ndarray, misses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the `misses` (k, 2): by all cameras' steps and their perspective (k, 2, n), and by their own depths (k, 2)."""
    slopes = np.zeros((len(views), 2, 6 * len(cameras) + 1))
    rows = np.arange(len(views))
    for column, step in enumerate(NUDGE * np.eye(6)):
        nudged = cameras.moved(np.tile(step, (len(cameras), 1)))
        slopes[rows, :, 6 * views.own + column] = views.misses(nudged, cameras, depths) - misses
        slopes[rows, :, 6 * views.other + column] = views.misses(cameras, nudged, depths) - misses
    nudged = cameras.moved(np.zeros((len(cameras), 6)), NUDGE)
    slopes[..., -1] = views.misses(nudged, nudged, depths) - misses
    return slopes / NUDGE, (views.misses(cameras, cameras, depths + NUDGE) - misses) / NUDGE


def _step(
    views: _Views, cameras: Cameras, depths: np.ndarray, weights: np.ndarray, damping: float
) -> tuple[Cameras, np.ndarray]:
    """One of Levenberg's, with the depths eliminated (Triggs et al. 2000)."""
    misses = views.misses(cameras, cameras, depths)
    by_cameras, by_depth = _slopes(views, cameras, depths, misses)
    outer = np.dstack([by_cameras, misses]) * weights[:, None, None]
    inner = by_depth * weights[:, None]
    by_point = sparse.csr_array((np.ones(len(views)), (views.point, np.arange(len(views)))))
    own = by_point @ (inner**2).sum(1) + DEPTH_STIFFNESS * damping
    mixed = by_point @ np.einsum("kc,kcn->kn", inner, outer)
    flat = outer.reshape(2 * len(views), -1)
    normal = flat.T @ flat - mixed.T @ (mixed / own[:, None])
    stiffness = damping * np.r_[np.tile(STIFFNESS, len(cameras)), PERSPECTIVE_STIFFNESS]
    step = -np.linalg.solve(normal[:-1, :-1] + np.diag(stiffness), normal[:-1, -1])
    return cameras.moved(step[:-1].reshape(-1, 6), step[-1]), depths - mixed @ np.r_[step, 1] / own


def _adjusted(views: _Views, cameras: Cameras) -> tuple[Cameras, np.ndarray]:
    """The cameras and the points' depths that fit best, by Cauchy's cost, which heeds no wrong tie."""
    depths = np.zeros(views.point.max() + 1)
    lengths = views.lengths(cameras, depths)
    damping = 1.0
    for _ in range(MOST_ROUNDS):
        stray = max(STRAY, 2 * np.median(lengths))
        tried = _step(views, cameras, depths, stray / np.hypot(stray, lengths), damping)
        left = views.lengths(*tried)
        before, after = (np.log1p((own / stray) ** 2).sum() for own in (lengths, left))
        if after < before:
            (cameras, depths), lengths = tried, left
        if damping == LEAST_DAMPING and not after < (1 - SETTLED) * before:
            break
        damping = max(damping / 2, LEAST_DAMPING) if after < before else 5 * damping
    return cameras, depths


def cameras_of(tied: Tied, count: int) -> tuple[Cameras, float]:
    """Of `count` pictures that ties hold together; and by how much they usually miss those.

    The skin lies around the origin, where a length of 1 fills a usual picture's long side.
    """
    tied = {**tied, **{(other, one): ties.reversed() for (one, other), ties in tied.items()}}
    views = _views(tied, count)
    cameras, depths = _adjusted(views, _rough_cameras(tied, count))
    middle = np.median(cameras[views.own].points(views.here, depths[views.point]), 0)
    return cameras.about(middle), float(np.median(views.lengths(cameras, depths)))
