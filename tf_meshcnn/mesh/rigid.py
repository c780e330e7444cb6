"""Changes of frame."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation


def nearest_orthogonal(matrices: np.ndarray) -> np.ndarray:
    """(..., d, d): the turn, or the mirrored turn, that is left of each when its stretch is taken out."""
    left, _, right = np.linalg.svd(matrices)
    return left @ right


def nearest_rotation(matrices: np.ndarray) -> np.ndarray:
    """(..., d, d): the rotation that is nearest to each."""
    left, _, right = np.linalg.svd(matrices)
    left[..., -1] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def best_rotation(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The rotation R that brings the vectors `source @ R` closest to `target`. Both: (k, 3)."""
    return nearest_rotation(source.T @ target)


@dataclass(frozen=True, eq=False)
class Frame:
    """Maps row vectors p to scale * (p - origin) @ rotation."""

    rotation: np.ndarray
    origin: np.ndarray
    scale: float = 1.0

    @classmethod
    def nearest(cls, rotation: np.ndarray, origin: np.ndarray) -> "Frame":
        """From a rotation in single precision, made orthogonal in double so that it can be undone exactly."""
        return cls(nearest_rotation(rotation.astype(float)), origin.astype(float))

    def apply(self, points: np.ndarray) -> np.ndarray:
        return self.scale * (points - self.origin) @ self.rotation

    def undo(self, points: np.ndarray) -> np.ndarray:
        return points @ self.rotation.T / self.scale + self.origin

    def then(self, other: "Frame") -> "Frame":
        return Frame(self.rotation @ other.rotation, self.undo(other.origin), self.scale * other.scale)

    def inverse(self) -> "Frame":
        return Frame(self.rotation.T, self.apply(np.zeros(3)), 1 / self.scale)

    @property
    def matrix(self) -> np.ndarray:
        """(4, 4): the same map for column vectors (x, y, z, 1), as other programs take it."""
        return np.vstack([np.c_[self.scale * self.rotation.T, self.apply(np.zeros(3))], [0, 0, 0, 1]])

    @property
    def turn(self) -> np.ndarray:
        """(3,): along the axis of the rotation, and as long as its angle in radians."""
        return Rotation.from_matrix(self.rotation.T.copy()).as_rotvec()


IDENTITY = Frame(np.eye(3), np.zeros(3))


def motion(turn: np.ndarray, centre: np.ndarray, shift: np.ndarray) -> Frame:
    """Turn about `centre`, as `Frame.turn` gives it, and then shift."""
    rotation = Rotation.from_rotvec(np.array(turn, float)).as_matrix().T
    return Frame(rotation, centre - (centre + shift) @ rotation.T)


def best_motion(source: np.ndarray, target: np.ndarray, weights: np.ndarray | None = None) -> Frame:
    """The rigid motion that brings the points `source` closest to `target`, by least squares. Both: (k, 3)."""
    weights = np.ones(len(source)) if weights is None else weights
    start = np.average(source, 0, weights)
    end = np.average(target, 0, weights)
    rotation = best_rotation((source - start) * weights[:, None], target - end)
    return Frame(rotation, start - end @ rotation.T)
