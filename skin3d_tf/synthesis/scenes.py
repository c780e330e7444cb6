"""Training images: photographed lesions on varied skin, among everything that is not a lesion."""

from dataclasses import dataclass

import cv2
import numpy as np

from skin3d_tf.config import BOX_MARGIN_PX
from skin3d_tf.synthesis import skin
from skin3d_tf.synthesis.anatomy import add_anatomy
from skin3d_tf.synthesis.clutter import clutter
from skin3d_tf.synthesis.drawing import Random, axes, blur, log_uniform, mix, noise, strands, to_bytes
from skin3d_tf.synthesis.stamps import Photographs, Stamp, drawn_stamp, plain_stamp

SIZE = 256
FAINTEST = 0.12  # the mean darkening of a lesion
LARGEST_PX = 70


@dataclass(frozen=True)
class Scene:
    """image: (SIZE, SIZE, 3) uint8; boxes: (k, 4) as x_min, y_min, x_max, y_max; tone: an index of `skin.TONES`."""

    image: np.ndarray
    boxes: np.ndarray
    tone: int


def _any_stamp(rng: Random, photos: Photographs) -> Stamp:
    kind = rng.random()
    if kind < 0.13:
        return plain_stamp(rng)
    return (drawn_stamp(rng) if kind < 0.23 else photos.stamps[rng.integers(len(photos.stamps))]).varied(rng)


def _diameters(rng: Random) -> np.ndarray:
    """In pixels. The largest come first, while there is room for them."""
    small = rng.lognormal(np.log(8.5), 0.45, rng.choice([0, 2, 9, 17, 27], p=[0.08, 0.2, 0.27, 0.3, 0.15]))
    return np.sort(np.r_[small, rng.uniform(18, LARGEST_PX, rng.poisson(1.3))].clip(3.5, LARGEST_PX))[::-1]


def _add_lesions(rng: Random, image: np.ndarray, taken: np.ndarray, photos: Photographs) -> list[np.ndarray]:
    """Draw lesions where `taken` allows, and return each one's pixels as (k, 2) rows and columns."""
    lesions = []
    for diameter in _diameters(rng).tolist():
        side = int(2.6 * diameter) + 4
        gain, mask = _any_stamp(rng, photos).placed(rng, diameter, side)
        corner = rng.integers(-side // 3, SIZE - 2 * side // 3, 2)
        pixels = np.argwhere(mask) + corner
        if not len(pixels) or pixels.min() < 0 or pixels.max() >= SIZE or taken[tuple(pixels.T)].any():
            continue
        power = max(1, np.log(1 - FAINTEST) / np.log(min(gain[mask].mean(), 0.95)))
        (top, left), (bottom, right) = corner.clip(0), (corner + side).clip(max=SIZE)
        part = gain[top - corner[0] : bottom - corner[0], left - corner[1] : right - corner[1]]
        image[top:bottom, left:right] *= part.clip(0.02) ** np.float32(power)
        (top, left), (bottom, right) = (pixels.min(0) - 4).clip(0), pixels.max(0) + 5
        taken[top:bottom, left:right] = True
        lesions.append(pixels)
    return lesions


def _region(rng: Random) -> np.ndarray:
    """Coverage by a half plane, a strap, a square or ragged islands."""
    (u, v), kind = axes(rng, SIZE), rng.integers(4)
    if kind == 0:
        depth = u + log_uniform(rng, 1, 25) * noise(rng, SIZE, 70) + log_uniform(rng, 0.1, 4) * noise(rng, SIZE, 5)
    elif kind == 1:
        depth = rng.uniform(3, 25) - np.abs(u + 8 * noise(rng, SIZE, 150))
    elif kind == 2:
        depth = rng.uniform(25, 80) - np.maximum(np.abs(u), np.abs(v))
    else:
        depth = 25 * (noise(rng, SIZE, 60) + 0.15 * noise(rng, SIZE, 8) - rng.uniform(-0.3, 1))
        # A small dark island cannot be told from a large lesion, and must not teach that those are clutter.
        _, island, extents, _ = cv2.connectedComponentsWithStats((depth > -2).astype(np.uint8))
        depth[(extents[:, 2:4].max(1) < 1.6 * LARGEST_PX)[island]] = -2
    return (depth / log_uniform(rng, 0.5, 3) + 0.5).clip(0, 1)


def _unused_atlas(rng: Random) -> np.ndarray:
    """Coverage by the gaps between charts: jagged edges, cracks and pinholes."""
    canvas = np.zeros((SIZE, SIZE), np.uint8)
    for _ in range(rng.integers(1, 9)):
        angles, radius = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(3, 12))), log_uniform(rng, 4, 130)
        outline = np.c_[np.cos(angles), np.sin(angles)] * radius * rng.uniform(0.3, 1, (len(angles), 1))
        cv2.fillPoly(canvas, [(outline + rng.uniform(0, SIZE, 2)).astype(np.int32)], 1)
    return np.maximum(canvas, strands(rng, SIZE, int(rng.integers(1, 6)), 250, 0.7, int(rng.integers(2, 14))))


def _camera(rng: Random, image: np.ndarray) -> np.ndarray:
    if rng.random() < 0.3:  # the light's colour, and glare in the lens
        image = mix(
            image * np.exp(rng.normal(0, 0.03, 3)).astype("f4"), 0.6, np.full(image.shape[:2], rng.uniform(0, 0.1))
        )
    if rng.random() < 0.6:
        image = blur(image, log_uniform(rng, 0.4, 1.4))
    elif rng.random() < 0.3:
        image = 1.7 * image - 0.7 * blur(image, 1.2)
    grain = log_uniform(rng, 0.001, 0.014) * rng.standard_normal((SIZE, SIZE, int(rng.choice([1, 3]))), np.float32)
    pixels = to_bytes(image + grain)
    if rng.random() < 0.4:
        packed = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 96))])[1]
        pixels = cv2.imdecode(packed, cv2.IMREAD_COLOR)[..., ::-1]
    return pixels


def make_scene(rng: Random, photos: Photographs, pictures: list[np.ndarray]) -> Scene:
    """`pictures` are real images without lesions, used as clutter."""
    tone = photos.tones[rng.integers(len(photos.tones))] if rng.random() < 0.2 else skin.random_tone(rng)
    image, taken = skin.bare_skin(rng, SIZE, tone, photos.textures), np.zeros((SIZE, SIZE), bool)
    for _ in range(rng.choice(3, p=[0.5, 0.3, 0.2])):
        image, part = add_anatomy(rng, image)
        taken |= part
    lesions, hidden = _add_lesions(rng, image, taken, photos), np.zeros((SIZE, SIZE), "f4")
    for step, chance in ((skin.add_marks, 0.3), (skin.add_hair, 0.4)):
        if rng.random() < chance:
            image = step(rng, image)
    for _ in range(rng.choice(3, p=[0.5, 0.35, 0.15])):
        cover = _region(rng)
        image = image * (1 - rng.uniform(0, 0.5) * blur(cover, 3))[..., None]  # its shadow on the skin
        image, hidden = mix(image, clutter(rng, SIZE, pictures), cover), np.maximum(hidden, cover)
    image = skin.add_light(rng, image)
    if rng.random() < 0.3:
        cover = _unused_atlas(rng)
        fillers: list[np.ndarray | float] = [0.0, 0.0, rng.uniform(0, 1), blur(image, 6)[::-1], image.mean((0, 1))]
        filler = fillers[rng.integers(len(fillers))]
        image, hidden = mix(image, filler, cover), np.maximum(hidden, cover)
    boxes = []
    for pixels in lesions:
        seen = pixels[hidden[tuple(pixels.T)] < 0.5]
        if len(seen) >= max(6, 0.3 * len(pixels)):
            boxes.append([*(seen.min(0)[::-1] - BOX_MARGIN_PX), *(seen.max(0)[::-1] + 1 + BOX_MARGIN_PX)])
    return Scene(_camera(rng, image.astype("f4")), np.reshape(boxes, (-1, 4)).clip(0, SIZE), skin.tone_group(tone))
