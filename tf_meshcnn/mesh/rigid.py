"""Changes of frame."""

from dataclasses import dataclass

import numpy as np


def best_rotation(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The rotation R that brings the vectors `source @ R` closest to `target`. Both: (k, 3)."""
    u, _, vt = np.linalg.svd(source.T @ target)
    return (u * [1, 1, np.sign(np.linalg.det(u @ vt))]) @ vt


@dataclass(frozen=True, eq=False)
class Frame:
    """Maps row vectors p to scale * (p - origin) @ rotation."""

    rotation: np.ndarray
    origin: np.ndarray
    scale: float = 1.0

    @classmethod
    def nearest(cls, rotation: np.ndarray, origin: np.ndarray) -> "Frame":
        """From a rotation in single precision, made orthogonal in double so that it can be undone exactly."""
        return cls(best_rotation(np.eye(3), rotation.astype(float)), origin.astype(float))

    def apply(self, points: np.ndarray) -> np.ndarray:
        return self.scale * (points - self.origin) @ self.rotation

    def undo(self, points: np.ndarray) -> np.ndarray:
        return points @ self.rotation.T / self.scale + self.origin

    def then(self, other: "Frame") -> "Frame":
        return Frame(self.rotation @ other.rotation, self.undo(other.origin), self.scale * other.scale)
