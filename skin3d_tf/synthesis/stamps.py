"""Lesions that can be laid on any skin: a photograph divided by its own skin colour, or a drawn one."""

from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from skin3d_tf.skin.images import read_image
from skin3d_tf.synthesis.backdrops import Backdrop, lone_spots
from skin3d_tf.synthesis.crops import OPPONENT
from skin3d_tf.synthesis.drawing import Random, axes, blot, blur, log_uniform, mix, noise, to_bytes
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.reading.tables import read_table

DIAMETER_PX = 48
SIDE_PX = 128
MIDDLE = np.full(2, (SIDE_PX - 1) / 2)
FAINTEST = 0.13  # the least difference between a photographed lesion and its skin, in log colour


@dataclass(frozen=True, eq=False)
class Stamp:
    """(SIDE_PX, SIDE_PX, 4): the gain on red, green and blue, then the mask, centred and `DIAMETER_PX` across."""

    layers: np.ndarray

    def placed(self, rng: Random, diameter: float, side: int) -> tuple[np.ndarray, np.ndarray]:
        """Gain and mask in a square of `side` pixels, turned and stretched at random."""
        angle = rng.uniform(0, 7)
        stretch = np.exp(rng.normal(0, 0.12))
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        matrix = turn * [stretch * rng.choice([-1, 1]), 1 / stretch] * diameter / DIAMETER_PX
        shift = (side - 1) / 2 + rng.uniform(-0.5, 0.5, 2) - matrix @ MIDDLE
        soft = blur(self.layers, max(0.3, 0.35 * DIAMETER_PX / diameter))
        layers = cv2.warpAffine(soft, np.c_[matrix, shift], (side, side), borderValue=(1, 1, 1, 0))
        return layers[..., :3], layers[..., 3] > 0.4

    def varied(self, rng: Random) -> "Stamp":
        """Another lesion like it: with a bent outline, another hue, uneven pigment, and sometimes nearly black."""
        grid = np.indices((SIDE_PX, SIDE_PX), "f4")[::-1]
        grain = log_uniform(rng, 8, 40)
        bent = grid + np.float32(rng.uniform(0, 0.14) * grain) * np.stack([noise(rng, SIDE_PX, grain) for _ in grid])
        layers = cv2.remap(self.layers, *bent, cv2.INTER_LINEAR, borderValue=(1, 1, 1, 0))
        depth = rng.uniform(0.55, 1.25) if rng.random() < 0.85 else log_uniform(rng, 1.25, 3.5)
        uneven = np.exp(rng.uniform(0, 0.25) * noise(rng, SIDE_PX, log_uniform(rng, 6, 30)))
        # Only the lesion deepens, or the photograph's noise around it would give it away.
        inside = blur(layers[..., 3], 2)
        power = (min(depth, 1) + inside * (depth * uneven - min(depth, 1)))[..., None] * np.exp(rng.normal(0, 0.05, 3))
        return Stamp(np.dstack([layers[..., :3].clip(0.02, 1.3) ** power.astype("f4"), layers[..., 3]]))

    def slate(self, rng: Random) -> "Stamp":
        """In the blue-grey of pigment that lies deep, which must not be taken for ink."""
        depth = -np.log(self.layers[..., :3].clip(0.02)).mean(2, keepdims=True)
        hue = np.array([rng.uniform(1, 1.65), 1, rng.uniform(0.3, 0.9)], "f4")
        return Stamp(np.dstack([np.exp(-depth * hue), self.layers[..., 3]]))

    def glossy(self, rng: Random) -> "Stamp":
        """Raised and smooth, so that it mirrors the lamp. That light is white, and so bluer than skin."""
        u, v = axes(rng, SIDE_PX, MIDDLE + rng.normal(0, DIAMETER_PX / 8, 2))
        strength = rng.uniform(0.2, 0.9)
        wide, tall = rng.uniform(0.1, 0.35, 2) * DIAMETER_PX
        sheen = strength * blot(u, v, wide, tall, 1)
        white = rng.uniform(0.6, 1) * np.array([1, 1.2, rng.uniform(1.2, 1.5)])
        return Stamp(np.dstack([mix(self.layers[..., :3], white, sheen * self.layers[..., 3]), self.layers[..., 3]]))


@dataclass(frozen=True)
class Photographs:
    """What close-ups give: lesions, the skin's own colour, its texture as squares of gain, and the `whole` pictures."""

    stamps: list[Stamp]
    tones: list[np.ndarray]
    textures: list[np.ndarray]
    whole: list[Backdrop] = field(default_factory=list)


def _ragged_radius(rng: Random, plane: tuple[np.ndarray, np.ndarray], ragged: float, lobes: int) -> np.ndarray:
    """Each pixel's distance from the centre, as a share of a random outline's with up to `lobes` lobes."""
    u, v = plane
    angle = np.arctan2(v, u)
    outline = 1 + sum(rng.normal(0, ragged / k) * np.cos(k * angle + rng.uniform(0, 7)) for k in range(2, lobes + 1))
    return np.hypot(u, v) / (np.maximum(outline, 0.4) * DIAMETER_PX / 2)


def drawn_stamp(rng: Random) -> Stamp:
    radius = _ragged_radius(rng, axes(rng, SIDE_PX, MIDDLE), 0.12, 6)
    depth = np.clip((1 - radius) / rng.uniform(0.1, 0.5) + 0.5, 0, 1) * (1 + 0.12 * noise(rng, SIDE_PX, 10))
    melanin = rng.uniform(0.4, 1.1) * np.array([rng.uniform(0.65, 0.9), 1, rng.uniform(1, 1.2)])
    return Stamp(np.dstack([np.exp(-depth[..., None] * melanin), radius < 1]).astype("f4"))


def plain_stamp(rng: Random) -> Stamp:
    """An even spot, pink or from faint brown to black, whose edge may be sharp. Few photographs show these extremes."""
    radius = _ragged_radius(rng, axes(rng, SIDE_PX, MIDDLE), log_uniform(rng, 0.02, 0.3), 8)
    cover = np.clip((1 - radius) / log_uniform(rng, 0.02, 0.7) + 0.5, 0, 1)
    melanin = log_uniform(rng, 0.2, 3.5) * np.array([rng.uniform(0.6, 1.05), 1, rng.uniform(0.8, 1.25)])
    if rng.random() < 0.25:
        melanin = log_uniform(rng, 0.12, 0.6) * np.array([rng.uniform(0, 0.45), 1, rng.uniform(0.5, 1)])
    return Stamp(np.dstack([1 + cover[..., None] * (np.exp(-melanin) - 1), radius < 1]).astype("f4"))


def two_tone_stamp(rng: Random) -> Stamp:
    """A light brown or pink patch with a much darker part, which is one lesion."""
    plane = axes(rng, SIDE_PX, MIDDLE)
    radius = _ragged_radius(rng, plane, 0.2, 6)
    cover = np.clip((1 - radius) / rng.uniform(0.08, 0.3) + 0.5, 0, 1)
    share = rng.uniform(0.25, 0.65)
    aside = rng.uniform(0, 1.1 - share) * DIAMETER_PX / 2
    core = np.clip((share - _ragged_radius(rng, (plane[0] - aside, plane[1]), 0.25, 6)) / 0.15 + 0.5, 0, 1)
    pale = rng.uniform(0.16, 0.45) * np.array([rng.uniform(0.15, 0.8), 1, rng.uniform(0.85, 1.3)])
    dark = rng.uniform(0.5, 1.6) * np.array([rng.uniform(0.7, 1), 1, rng.uniform(0.8, 1.1)])
    mottle = 1 + 0.12 * noise(rng, SIDE_PX, 8)
    return Stamp(
        np.dstack([np.exp(-(cover * mottle)[..., None] * (pale + core[..., None] * dark)), radius < 1]).astype("f4")
    )


def _stamp(gain: np.ndarray, mask: np.ndarray, outside: np.ndarray, diameter: float) -> Stamp:
    fade = np.clip((0.4 - outside / diameter) / 0.25, 0, 1)[..., None]
    layers = np.dstack([1 + (gain - 1) * fade, mask]).astype("f4")
    scale = DIAMETER_PX / diameter
    matrix = np.c_[scale * np.eye(2), (SIDE_PX - 1) / 2 - scale * np.argwhere(mask).mean(0)[::-1]]
    return Stamp(cv2.warpAffine(blur(layers, 0.4 / scale), matrix, (SIDE_PX, SIDE_PX), borderValue=(1, 1, 1, 0)))


def _whole(photo: np.ndarray, mask: np.ndarray, diameter: float) -> Backdrop:
    """The picture at the size at which its lesion is `DIAMETER_PX` across."""
    zoom = DIAMETER_PX / diameter
    layers = cv2.resize(np.dstack([photo, mask]), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    image = to_bytes(layers[..., :3])
    lesion = layers[..., 3] > 0.5
    return Backdrop(image, np.zeros_like(lesion), lone_spots(image) & ~lesion, lesion)


def read_photographs(folder: Path, split: str) -> Photographs:
    """`index.csv` (name, split) lists NAME.jpg and NAME_mask.png. A lesion that cannot be seen gives only its skin."""
    found = Photographs([], [], [])
    for row in read_table(folder / "index.csv", ("name", "split")).rows:
        if row["split"].lower() != split:
            continue
        photo = read_image(folder / f"{row['name']}.jpg").astype("f4") / 255
        mask = read_image(folder / f"{row['name']}_mask.png").max(2) > 0
        if mask.shape != photo.shape[:2]:
            raise InputError("the mask and its photograph differ in size", folder / f"{row['name']}_mask.png")
        if not 0 < mask.mean() < 0.4:
            continue
        diameter = 2 * np.sqrt(mask.sum() / np.pi)
        outside = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 5)
        tone = np.median(photo[(outside > 0.15 * diameter) & (outside < 0.6 * diameter)], 0) + 1e-3
        found.tones.append(tone)
        contrast = np.linalg.norm(OPPONENT @ np.log(photo[mask].mean(0) / tone + 1e-3))
        whole = cv2.connectedComponents(mask.astype(np.uint8))[0] == 2
        if whole and contrast > FAINTEST:
            found.stamps.append(_stamp(photo / tone, mask, outside, diameter))
            found.whole.append(_whole(photo, mask, diameter))
        gain = photo / (blur(photo, 15) + 1e-3)
        side = min(mask.shape) // 3
        for corner in (np.s_[:side, :side], np.s_[:side, -side:], np.s_[-side:, :side], np.s_[-side:, -side:]):
            square = cv2.resize(gain[corner], (32, 32), interpolation=cv2.INTER_AREA)
            if outside[corner].min() > 0.15 * diameter and blur(square.mean(2), 1.2).min() > 0.9:  # no unmarked mole
                found.textures.append(square)
    if not found.stamps:
        raise InputError(f"no usable lesion is in the '{split}' split; check that column of index.csv", folder)
    return found
