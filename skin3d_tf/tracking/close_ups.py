"""Two close-ups of one lesion. Over years the skin around changes more than it does, so they are aligned on it."""

import numpy as np

from skin3d_tf.skin.skins import PhotographedSkin
from skin3d_tf.tracking.appearance.shading import radii
from skin3d_tf.tracking.register.grain import Picture
from skin3d_tf.tracking.register.warp import Warp
from skin3d_tf.tracking.stages import Side
from tf_meshcnn.mesh.core import tangent_axes

WIDEST_MM = 100.0  # of the short side of a close-up with a scale
LEAST_SHARE = 0.06  # of the short side, that the lesion takes in any other. On a face a mole of 10 mm takes half that
LEAST_SKIN = 0.5  # of such a picture. A portrait has about a quarter
OFF_CENTRE = 0.35  # of the width and the height, at most
CENTRED = 0.2  # likewise, as a standard deviation
TURNS = np.radians(np.arange(0, 360, 4))
SIDE_PX = 41
DIAMETERS_ACROSS = 1.6  # further out lie the pen ring and the ruler, which are placed anew each time


def subject_of(side: Side) -> int | None:
    """The lesion that a photograph is about, if it is a close-up: the large, clear one near its middle."""
    if not isinstance(side.skin, PhotographedSkin) or not side.lesions:
        return None
    size_mm = np.array(side.skin.photograph.image.shape[1::-1]) * side.skin.mm_per_pixel
    offsets = np.abs(side.sites.points[:, :2] / size_mm - 0.5)
    scores = np.array([lesion.score or 1.0 for lesion in side.lesions])
    best = int(np.argmax(scores**2 * side.diameters * np.exp(-(offsets**2).sum(1) / (2 * CENTRED**2))))
    if side.scaled:
        near = size_mm.min() <= WIDEST_MM
    else:  # lips that are taken for a lesion are as large, but a portrait is not filled with skin
        near = side.diameters[best] >= LEAST_SHARE * size_mm.min() and Picture.of(side.skin).warm.mean() >= LEAST_SKIN
    return best if near and offsets[best].max() <= OFF_CENTRE else None


def _looks(side: Side, lesion: int, steps: np.ndarray) -> np.ndarray:
    """(k, pixels): a disc of log brightness around a lesion for each of `steps` (k, 2, 3), at one mean and contrast."""
    points = np.tile(side.sites.points[lesion], (len(steps), 1))
    patches = side.skin.patches(points, steps, SIDE_PX, hair=False)[:, radii(SIDE_PX) <= SIDE_PX / 2]
    brightness = np.log(patches.mean(2) + 8)
    shown = patches.any(2)
    brightness = shown * (brightness - np.mean(brightness, 1, keepdims=True, where=shown))
    return brightness / (np.linalg.norm(brightness, axis=1, keepdims=True) + 1e-9)


def on_their_subjects(first: Side, second: Side, subjects: tuple[int, int]) -> Warp:
    """One anchor, with the turn at which the two lesions look most alike.

    Unless both pictures have a scale, the lesions are brought to one size, and nothing is known of growth.
    """
    here, there = first.sites[np.array(subjects[:1])], second.sites[np.array(subjects[1:])]
    diameters = first.diameters[subjects[0]], second.diameters[subjects[1]]
    cos, sin, zero = np.cos(TURNS), np.sin(TURNS), 0 * TURNS
    turns = np.array([[cos, sin, zero], [-sin, cos, zero], [zero, zero, zero + 1]]).transpose(2, 0, 1)
    steps = tangent_axes(here.normals) * DIAMETERS_ACROSS / SIDE_PX
    likeness = (
        _looks(second, subjects[1], diameters[1] * steps @ turns) @ _looks(first, subjects[0], diameters[0] * steps)[0]
    )
    zoom = 1.0 if first.scaled and second.scaled else diameters[1] / diameters[0]
    return Warp(here.points, here.normals, there.points, zoom * turns[[likeness.argmax()]])
