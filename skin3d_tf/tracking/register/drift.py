"""How far two fits of one person disagree: a Gaussian process over the template.

Fits slide and twist smoothly, so a lesion's neighbours show where to expect it. This plays the part of the paper's
binary term, at a cost that grows linearly with the number of lesions.
"""

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.body.model import body_model
from skin3d_tf.body.places import Places
from skin3d_tf.body.skeleton import JOINTS
from tf_meshcnn.mesh.core import Mesh, tangent_axes, unit

NEIGHBOURS = 16
# (size of the disagreement, distance over which it changes) in metres, set on real bodies in different poses.
SCALES_M = ((0.006, 0.20), (0.007, 0.08), (0.0045, 0.03), (0.0035, 0.012))
USUAL_STRAIN = 0.05
LOOSENESS = (0.6, 1.9)
JITTER_M = 0.001
FACING_M = 0.008  # what a normal counts for beside a position
TWIST_RADIANS = {
    "shoulder": 0.15,
    "arm": 0.25,
    "elbow": 0.25,
    "forearm": 0.3,
    "wrist": 0.25,
    "fingers": 0.25,
    "hip": 0.08,
    "thigh": 0.1,
    "knee": 0.12,
    "ankle": 0.1,
}


def looseness(first: Mesh, second: Mesh) -> np.ndarray:
    """Per template vertex, a factor on the expected disagreement. Fits err where the pose has stretched the skin."""
    start, end = first.adjacency.nonzero()
    a, b = (
        np.linalg.norm(fit.vertices[start] - fit.vertices[end], axis=1) / np.sqrt(fit.areas.sum())
        for fit in (first, second)
    )
    strain = np.bincount(start, np.abs(a - b)) / np.bincount(start, (a + b) / 2)
    for _ in range(12):
        strain = (strain + first.adjacency @ strain / np.bincount(start)) / 2
    return np.sqrt(strain / USUAL_STRAIN).clip(*LOOSENESS)


def _twists(places: Places) -> np.ndarray:
    """(n, 3, joints): how far each place moves when each bone twists by its usual error."""
    model = body_model()
    starts, ends = model.bones.transpose(1, 0, 2)
    radians = places.of(model.skin.weights) * [TWIST_RADIANS.get(joint.name, 0.0) for joint, _ in JOINTS]
    return (np.cross(unit(ends - starts), places.rest[:, None] - starts) * radians[..., None]).transpose(0, 2, 1)


class Drift:
    """Predicts the displacement of each `asked` place from its neighbours' alone.

    Displacements lie in the tangent planes `axes` (n, 2, 3).
    """

    def __init__(self, places: Places, asked: np.ndarray, looseness: np.ndarray | float = 1.0) -> None:
        keys = np.c_[places.rest, FACING_M * places.normals]
        self.axes = tangent_axes(places.normals)
        near = cKDTree(keys).query(keys[asked], np.arange(1, min(NEIGHBOURS + 1, len(places)) + 1))[1]
        itself = np.argsort(near != asked[:, None], 1, kind="stable")  # first, even among equal places
        self.near = np.take_along_axis(near, itself, 1)
        self.near[:, 0] = asked

        squares = ((keys[self.near][:, :, None] - keys[self.near][:, None]) ** 2).sum(3)
        smooth = sum(size**2 * np.exp(-squares / (2 * reach**2)) for size, reach in SCALES_M)
        size = 2 * near.shape[1]
        axes = self.axes[self.near].reshape(-1, size, 3)
        twists = (self.axes @ _twists(places))[self.near].reshape(-1, size, len(JOINTS))
        self.kernel = np.repeat(np.repeat(smooth, 2, 1), 2, 2) * (axes @ axes.transpose(0, 2, 1))
        self.kernel += twists @ twists.transpose(0, 2, 1)
        loose = np.repeat(np.broadcast_to(looseness, len(places))[self.near], 2, 1)
        self.kernel = self.kernel * loose[:, :, None] * loose[:, None] + JITTER_M**2 * np.eye(size)

    def predict(self, seen: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Means (n, 2) and covariances (n, 2, 2), given every place's displacement (n, 2) and its variance (n,).

        A place that is not asked about stays where it was seen.
        """
        asked, others = self.near[:, 0], self.near[:, 1:]
        noise = np.repeat(variances[others], 2, 1)[:, :, None] * np.eye(2 * others.shape[1])
        gains = np.linalg.solve(self.kernel[:, 2:, 2:] + noise, self.kernel[:, 2:, :2]).transpose(0, 2, 1)
        means = seen.copy()
        means[asked] = (gains @ seen[others].reshape(*noise.shape[:2], 1))[..., 0]
        covariances = np.tile(JITTER_M**2 * np.eye(2), (len(seen), 1, 1))
        covariances[asked] = self.kernel[:, :2, :2] - gains @ self.kernel[:, 2:, :2]
        return means, covariances
