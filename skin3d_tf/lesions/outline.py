"""Outline a lesion in a square patch, and measure it. Lengths here are in the patch's pixels."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial.distance import pdist

BLACK = 8  # below this on every channel, a pixel has no texture
EDGE_LEVEL = 0.5  # of the lesion's darkening, which puts the edge in the same place however blurred it is
FAINTEST = 0.025


@dataclass(frozen=True, eq=False)
class Outline:
    """`colour` and `skin` are sRGB from 0 to 1: the lesion's, and the skin's as it would be in the same place."""

    mask: np.ndarray
    area: float
    colour: np.ndarray
    skin: np.ndarray

    @property
    def radius(self) -> float:
        return float(np.sqrt(self.area / np.pi))

    @property
    def centre(self) -> np.ndarray:
        """x and y from the patch's middle."""
        return np.argwhere(self.mask).mean(0)[::-1] - (len(self.mask) - 1) / 2


def to_lab(rgb: np.ndarray) -> np.ndarray:
    """sRGB from 0 to 1 -> CIELAB under D65."""
    return cv2.cvtColor(rgb.clip(0, 1).astype("f4").reshape(1, 1, 3), cv2.COLOR_RGB2Lab).ravel().astype(float)


def from_lab(lab: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(lab.astype("f4").reshape(1, 1, 3), cv2.COLOR_Lab2RGB).ravel().astype(float)


def _offsets(side: int) -> np.ndarray:
    return np.stack(np.meshgrid(*[np.arange(side) - (side - 1) / 2] * 2), 2)


def guess_radius(patch: np.ndarray) -> float:
    """The size at which the middle is darkest against its surroundings."""
    grey, distance = patch.mean(2), np.linalg.norm(_offsets(len(patch)), axis=2)
    radii = np.geomspace(2, len(patch) / 3.5, 12)
    return float(
        radii[
            np.argmax(
                [np.median(grey[(distance > r) & (distance < 1.6 * r)]) - grey[distance < r].mean() for r in radii]
            )
        ]
    )


def _skin_around(image: np.ndarray, offsets: np.ndarray, ring: np.ndarray) -> np.ndarray:
    """The skin's colour under the patch's slope of light, leaving out hairs and other lesions."""
    colour, grey = np.median(image[ring], 0) + 1e-3, image[ring].mean(1)
    design, keep = np.c_[np.ones(len(grey)), offsets[ring]], np.abs(grey / colour.mean() - 1) <= 0.25
    for _ in range(2):
        slope = (
            np.linalg.lstsq(design[keep], grey[keep] / colour.mean(), rcond=None)[0]
            if keep.sum() > 9
            else np.r_[1.0, 0, 0]
        )
        misses = np.abs(design @ slope - grey / colour.mean())
        keep = misses <= 3 * np.median(misses)
    return (slope[0] + offsets @ slope[1:]).clip(0.3)[..., None] * colour


def find_outline(patch: np.ndarray, radius: float, texel: float) -> Outline | None:
    """The dark spot of about `radius` at the middle of a uint8 patch. `texel` is the texture's own pixel size."""
    image, offsets, valid, found = patch.astype("f4") / 255, _offsets(len(patch)), patch.max(2) >= BLACK, None
    for _ in range(2):
        distance = np.linalg.norm(offsets - (found.centre if found else 0), axis=2)
        inner = min(1.45 * radius + 2 * texel, 0.45 * len(patch))
        ring = valid & (distance > inner) & (distance < inner + max(0.7 * radius, 5 * texel))
        if ring.sum() < 20:
            break
        skin = _skin_around(image, offsets, ring)
        dark = np.where(valid | (distance < radius), 1 - (image / skin).mean(2), 0).astype("f4")
        dark = cv2.GaussianBlur(dark, (0, 0), max(0.5 * texel, 0.1 * radius))
        depth = np.percentile(dark[distance <= max(radius, 1)], 70)
        pieces = ndimage.label((dark > EDGE_LEVEL * depth) & (distance < inner + 0.2 * radius))[0]
        votes = np.bincount(pieces[distance <= max(radius, 1)], minlength=2)[1:]
        if depth < FAINTEST or not votes.any():
            break
        mask = ndimage.binary_fill_holes(np.isin(pieces, 1 + np.flatnonzero(votes > 0.3 * votes.max())))
        core = mask & (dark >= np.median(dark[mask]))
        found = Outline(mask, float(mask.sum()), image[core].mean(0), skin[core].mean(0))
        radius = float(np.clip(found.radius, 0.7 * radius, 1.4 * radius))
    return found


def shape_measures(outline: Outline) -> dict[str, float]:
    """`longest` is in pixels. Irregularity is 1 for a disc; asymmetry is 0 for a shape with two mirror axes."""
    zoom = 4
    smooth = cv2.GaussianBlur(np.pad(outline.mask.astype("f4"), 3), (0, 0), 0.9)
    fine = (cv2.resize(smooth, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC) >= 0.5 * smooth.max()).astype(
        np.uint8
    )
    contour = max(cv2.findContours(fine, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)[:, 0]
    border = ndimage.gaussian_filter1d(contour.astype(float), 2, 0, mode="wrap")
    perimeter = np.linalg.norm(border - np.roll(border, 1, 0), axis=1).sum()
    pixels = np.argwhere(outline.mask).astype(float)
    centred = pixels - pixels.mean(0)
    mirrored = [pixels - 2 * np.outer(centred @ axis, axis) for axis in np.linalg.eigh(centred.T @ centred)[1].T]
    kept = [ndimage.map_coordinates(outline.mask.astype(float), points.T, order=1) >= 0.5 for points in mirrored]
    return {
        "longest": max(float(pdist(border[:: 1 + len(border) // 200]).max(initial=0) + 1) / zoom, 2 * outline.radius),
        "irregularity": max(1.0, float(perimeter**2 / (4 * np.pi * max(cv2.contourArea(border.astype("f4")), 1)))),
        "asymmetry": float(1 - np.mean(kept)),
    }
