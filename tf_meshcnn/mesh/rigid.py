"""Changes of frame."""

from dataclasses import dataclass

import numpy as np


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
