"""Outline a lesion in a square patch, and measure it. Lengths here are in the patch's pixels."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import cv2
import numpy as np
from scipy.special import ndtri

from skin3d_tf.skin.atlas import covered
from skin3d_tf.skin.lines import HAIR, INK, disc, filled, lines_in

EDGE_LEVEL = 0.5  # of the lesion's depth, which puts the edge in the same place however blurred it is
FAINTEST = 0.02  # the least depth that can be outlined, as a share of the skin's colour
# Light changes brightness alone, so a difference of hue counts this many times as much as one of brightness.
HUE_WEIGHT = 3.0
PALEST_TONE = 0.06  # the least depth of a two-tone lesion's paler part
RING_SAMPLES = 300
# Towards a lesion's outskirts, in radii, its edge must lie deeper: by so many of the skin's own standard deviations, up
# to the lesion's full depth. These were set on close-ups with masks, and on crops that a scanner had measured.
OUTSKIRTS = (0.7, 1.25)
OVER_MOTTLE = 5.0
NARROWEST_ARM = 0.5  # of the radius: a thinner strand is the skin's
WIDEST_LINE = 0.8  # of the radius: what is wider may be a part of the lesion
USUAL_RADIUS_MM = 2.0


@dataclass(frozen=True, eq=False)
class Outline:
    """`colour` and `skin` are sRGB from 0 to 1: the lesion's, and the skin's as it would be in the same place."""

    mask: np.ndarray
    area: float
    colour: np.ndarray
    skin: np.ndarray

    @classmethod
    def of(cls, mask: np.ndarray, depth: np.ndarray, image: np.ndarray, skin: np.ndarray) -> "Outline":
        """With the colours of its deeper half, which blur does not mix with the skin's."""
        core = (mask & (depth >= _quantile(depth[mask], 0.5))).view(np.uint8)
        return cls(mask, float(np.count_nonzero(mask)), *(np.array(cv2.mean(own, core)[:3]) for own in (image, skin)))

    @property
    def radius(self) -> float:
        return float(np.sqrt(self.area / np.pi))

    @property
    def centre(self) -> np.ndarray:
        """x and y from the patch's middle."""
        moments = cv2.moments(self.mask.view(np.uint8), True)
        return np.array([moments["m10"], moments["m01"]]) / moments["m00"] - (len(self.mask) - 1) / 2

    @cached_property
    def border(self) -> np.ndarray:
        """(k, 2): x and y from the patch's middle, a quarter of a pixel apart."""
        return _border(self.mask) - (len(self.mask) - 1) / 2


def to_lab(rgb: np.ndarray) -> np.ndarray:
    """sRGB from 0 to 1 -> CIELAB under D65."""
    return cv2.cvtColor(rgb.clip(0, 1).astype("f4").reshape(1, 1, 3), cv2.COLOR_RGB2Lab).ravel().astype(float)


def from_lab(lab: np.ndarray) -> np.ndarray:
    """The inverse of `to_lab`."""
    return cv2.cvtColor(lab.astype("f4").reshape(1, 1, 3), cv2.COLOR_Lab2RGB).ravel().astype(float)


@cache
def _design(side: int) -> np.ndarray:
    """(side * side, 3): for each pixel a 1, and its x and y from the middle."""
    x, y = np.meshgrid(*[np.arange(side, dtype="f4") - (side - 1) / 2] * 2)
    return np.stack([np.ones_like(x), x, y], 2).reshape(-1, 3)


def _distances(side: int, centre: np.ndarray) -> np.ndarray:
    x, y = (np.arange(side) - (side - 1) / 2 - centre[:, None]).astype("f4") ** 2
    return np.sqrt(x + y[:, None])


def _quantile(values: np.ndarray, share: float) -> np.ndarray:
    """Along the first axis. `np.quantile` takes ten times as long on so few values."""
    return np.sort(values, 0)[int(share * (len(values) - 1) + 0.5)]


def guess_radius(patch: np.ndarray) -> float:
    """The size at which the middle differs most from its surroundings, by being darker or redder."""
    red, green, blue = np.moveaxis(patch.astype("f4"), 2, 0)
    paleness = green + (blue - red) / 3
    distance = _distances(len(patch), np.zeros(2))

    def contrast(radius: float) -> float:
        around = paleness[(distance > radius) & (distance < 1.6 * radius)]
        return float(_quantile(around, 0.5) - paleness[distance < radius].mean())

    return float(max(np.geomspace(2, len(patch) / 3.5, 12), key=contrast))


def skin_around(image: np.ndarray, ring: np.ndarray) -> np.ndarray:
    """The skin's colour under the patch's slope of light, leaving out hairs, ink and other lesions.

    `ring` numbers the pixels to learn it from. Those things are darker than skin, so the start is a bright quantile.
    """
    ring = ring[:: 1 + len(ring) // RING_SAMPLES]
    design = _design(len(image))
    places = design[ring]
    colours = image.reshape(-1, 3)[ring]
    grey = colours @ np.full(3, 1 / 3, "f4")
    grey /= _quantile(grey, 0.6) + 1e-3
    keep = np.abs(grey - 1) <= 0.25
    slope = np.array([1, 0, 0], "f4")
    for _ in range(2):
        if np.count_nonzero(keep) > 9:
            kept = places[keep]
            slope = cv2.solve(kept.T @ kept, (grey[keep] @ kept)[:, None], flags=cv2.DECOMP_SVD)[1].ravel()
            misses = np.abs(places @ slope - grey)
            keep = misses <= 3 * _quantile(misses[keep], 0.5) + 1e-4
    light = np.maximum(design @ slope, 0.3)
    usual = keep if keep.any() else ~keep
    colour = _quantile(colours[usual] / light[ring[usual], None], 0.5) + 1e-3
    return cv2.merge([light * channel for channel in colour]).reshape(image.shape)


def depth_towards(gain: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """From the image divided by its skin: how far each pixel goes towards the colour of what is `inside`."""
    loss = 1 - np.array(cv2.mean(gain, inside.view(np.uint8))[:3])
    way = loss.mean() + HUE_WEIGHT * (loss - loss.mean())
    way *= np.linalg.norm(loss) / np.sqrt(3) / max(way @ loss, 1e-9)
    return cv2.transform(gain, np.r_[-way, way.sum()][None])


def middle_pieces(above: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The connected parts of `above` that hold much of what is `inside`, with their holes filled."""
    count, pieces = cv2.connectedComponents(above.view(np.uint8), connectivity=4)
    votes = np.bincount(pieces[inside], minlength=count)
    votes[0] = 0
    chosen = (votes > 0.3 * votes.max()).view(np.uint8)[pieces]
    contours = cv2.findContours(chosen, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.drawContours(chosen, contours, -1, 1, cv2.FILLED).view(bool)


def mottle(depth: np.ndarray, ring: np.ndarray) -> float:
    """The standard deviation of the skin's own depth, over the pixels that `ring` numbers."""
    return float(_quantile(np.abs(depth.ravel()[ring]), 0.5) / ndtri(0.75))


def _without_strands(mask: np.ndarray, radius: float) -> np.ndarray:
    """Unless nothing else would be left."""
    opened = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, disc(int(NARROWEST_ARM * radius) | 1)).view(bool)
    return opened if 2 * np.count_nonzero(opened) > np.count_nonzero(mask) else mask


def _with_paler_part(
    mask: np.ndarray, gain: np.ndarray, inside: np.ndarray, reach: np.ndarray, ring: np.ndarray, blur: float
) -> np.ndarray:
    """A dark core's outline, widened to a paler part that fills the rest of `inside` and has an edge of its own.

    The blur around a core is paler too, but it fades evenly, and is left out.
    """
    if np.count_nonzero(mask) > 0.7 * np.count_nonzero(inside):
        return mask
    beyond_blur = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3) > 0.5 + 2 * blur
    rest = inside & beyond_blur
    if np.count_nonzero(rest) < 0.1 * np.count_nonzero(inside):
        return mask
    depth = cv2.GaussianBlur(depth_towards(gain, rest), (0, 0), 0.6 * blur)
    pale = _quantile(depth[rest], 0.7)
    if pale < max(PALEST_TONE, OVER_MOTTLE * mottle(depth, ring)):
        return mask
    whole = middle_pieces(((depth > EDGE_LEVEL * pale) & reach) | mask, inside)
    added = depth[whole & beyond_blur]
    is_plateau = len(added) > 0.15 * np.count_nonzero(mask) and np.mean(np.abs(added / pale - 1) < 0.25) > 0.5
    return whole if is_plateau else mask


def _outline_near(
    image: np.ndarray, valid: np.ndarray, centre: np.ndarray, radius: float, texel: float
) -> Outline | None:
    distance = _distances(len(image), centre)
    inner = min(1.45 * radius + 2 * texel, 0.45 * len(image))
    ring = np.flatnonzero(valid & (distance > inner) & (distance < inner + max(0.7 * radius, 5 * texel)))
    if len(ring) < 20:
        return None
    inside = distance <= max(radius, 1)
    skin = skin_around(image, ring)
    blur = max(0.5 * texel, 0.09 * radius)
    gain = cv2.divide(image, skin)
    gain[~(valid | inside)] = 1
    depth = cv2.GaussianBlur(depth_towards(gain, inside), (0, 0), blur)
    full_depth = _quantile(depth[inside], 0.7)
    if full_depth < FAINTEST:
        return None
    reach = distance < inner + 0.2 * radius
    outwards = ((distance / radius - OUTSKIRTS[0]) / (OUTSKIRTS[1] - OUTSKIRTS[0])).clip(0, 1)
    over_mottle = np.clip(OVER_MOTTLE * mottle(depth, ring) / full_depth, EDGE_LEVEL, 1)
    level = full_depth * (EDGE_LEVEL + outwards * (over_mottle - EDGE_LEVEL))
    mask = middle_pieces(_without_strands((depth > level) & reach, radius), inside)
    if not mask.any():
        return None
    mask = _with_paler_part(mask, gain, distance <= 1.15 * radius, reach, ring, blur)
    return Outline.of(mask, depth, image, skin)


def without_lines(patch: np.ndarray, radius: float, step_mm: float | None) -> np.ndarray:
    """With hair and ink painted over. They must come from beyond the lesion."""
    step_mm = step_mm or USUAL_RADIUS_MM / radius
    beyond = _distances(len(patch), np.zeros(2)) > min(1.5 * radius, 0.4 * len(patch))
    for stroke in (HAIR, INK):
        stroke = replace(stroke, width_mm=min(stroke.width_mm, WIDEST_LINE * radius * step_mm))
        patch = filled(patch, lines_in(patch, step_mm, stroke, beyond))
    return patch


def find_outline(patch: np.ndarray, radius: float, texel: float, step_mm: float | None = None) -> Outline | None:
    """The spot at the middle of a patch, which may be darker, redder or paler than its skin.

    Args:
        patch: (side, side, 3) uint8, 0 where there is no texture.
        radius: a guess at the spot's.
        texel: the size of the texture's own pixels.
        step_mm: the size of the patch's. Without it, the spot is taken to be of the usual size.

    Returns:
        None if the spot is too faint, or has too little skin around it.
    """
    valid = covered(patch)
    image = without_lines(patch, radius, step_mm) * np.float32(1 / 255)
    first = _outline_near(image, valid, np.zeros(2), radius, texel)
    if first is None:
        return None
    centre = first.centre
    if abs(first.radius / radius - 1) < 0.07 and np.hypot(*centre) < 0.15 * radius:
        return first
    return _outline_near(image, valid, centre, min(max(first.radius, 0.85 * radius), 1.4 * radius), texel) or first


def _border(mask: np.ndarray) -> np.ndarray:
    """(k, 2) points around the largest part, without the steps of its pixels."""
    zoom = 4
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    cut = cv2.copyMakeBorder(
        mask[top : top + height, left : left + width].astype("f4"), 3, 3, 3, 3, cv2.BORDER_CONSTANT
    )
    smooth = cv2.GaussianBlur(cut, (0, 0), 0.9)
    fine = cv2.resize(smooth, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC) >= 0.5 * smooth.max()
    contour = max(cv2.findContours(fine.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)[:, 0]
    wrapped = contour.take(np.arange(-8, len(contour) + 8), 0, mode="wrap").astype("f4")
    return cv2.GaussianBlur(wrapped, (1, 17), 0, sigmaY=2)[8:-8] / zoom + np.array([left, top], "f4") - 3.5 + 0.5 / zoom


def _asymmetry(mask: np.ndarray) -> float:
    """The share of the shape that leaves it when mirrored, averaged over its two principal axes."""
    moments = cv2.moments(mask.view(np.uint8), True)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    twice = np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"])
    mirror = np.array([[np.cos(twice), np.sin(twice)], [np.sin(twice), -np.cos(twice)]])
    shape = mask.astype("f4")
    mirrored = [
        cv2.warpAffine(shape, np.column_stack([m, centre - m @ centre]), mask.shape[::-1]) for m in (mirror, -mirror)
    ]
    return 1 - sum(np.count_nonzero(mask & (other >= 0.5)) for other in mirrored) / (2 * moments["m00"])


def shape_measures(outline: Outline) -> dict[str, float]:
    """`longest` is in pixels. Irregularity is 1 for a disc; asymmetry is 0 for a shape with two mirror axes."""
    border = outline.border
    corners = border[:: 1 + len(border) // 64] @ np.array([1, 1j])
    return {
        "longest": max(float(np.abs(corners - corners[:, None]).max()) + 0.25, 2 * outline.radius),
        "irregularity": max(1.0, cv2.arcLength(border, True) ** 2 / (4 * np.pi * max(cv2.contourArea(border), 1 / 16))),
        "asymmetry": _asymmetry(outline.mask),
    }
