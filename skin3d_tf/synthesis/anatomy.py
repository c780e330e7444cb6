"""Dark things on a body that are not lesions. Each is drawn about the origin of axes (u, v) in millimetres."""

import numpy as np

from skin3d_tf.synthesis.drawing import Random, axes, blot, log_uniform, mix, noise, tint
from skin3d_tf.synthesis.skin import SHADOW, hair_colour


def nipple(rng: Random, image: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    radius = rng.uniform(10, 21)
    tip = rng.uniform(2.5, 5.5)
    colour = rng.uniform(0.55, 0.9) ** np.array([rng.uniform(0.4, 0.8), 1, rng.uniform(0.85, 1.1)])
    areola = blot(u, v, radius, radius * rng.uniform(0.75, 1), rng.uniform(0.15, 0.5))
    image = tint(image, colour, areola * (1 + 0.15 * noise(rng, len(image), 3)))
    image = tint(image, rng.uniform(0.55, 0.9) ** SHADOW, blot(u, v - rng.uniform(0, 2), tip, tip, 0.5))
    return tint(image, rng.uniform(0.9, 1.3), blot(u, v + 0.8, 0.7 * tip, 0.7 * tip, 0.6))


def navel(rng: Random, image: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    wide, tall = rng.uniform(4, 10, 2)
    image = tint(image, rng.uniform(0.6, 0.85) ** SHADOW, blot(u, v, 2.2 * wide, 2.4 * tall, 1.5))
    pit = blot(u, v, wide, tall, 0.6) * (1 - rng.uniform(0.5, 1) * blot(u, v - 0.6 * tall, wide, 0.8 * tall, 0.7))
    image = tint(image, rng.uniform(0.2, 0.6) ** SHADOW, pit * (1 + 0.15 * noise(rng, len(image), 4)))
    return tint(image, 0.7**SHADOW, blot(u, v, 0.8, 1.3 * tall, 1))


def nose(rng: Random, image: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    apart, wide, tall, depth = rng.uniform([7, 3, 1.5, 0.12], [12, 6.5, 4.5, 0.9])
    side = np.abs(u) - apart
    image = tint(image, rng.uniform(0.7, 0.95) ** SHADOW, blot(u, v, 2.4 * apart, 9, 1.2))
    wing = blot(side, v + 4, 10, 9, 0.3) - blot(side + 1, v + 4.5, 9, 8.5, 0.3)
    image = tint(image, rng.uniform(0.6, 0.95) ** SHADOW, wing.clip(0) * (side > 0))
    hue = np.array([rng.uniform(0.25, 0.8), 1, rng.uniform(0.9, 1.1)])
    return tint(image, depth**hue, blot(side, v + rng.uniform(-0.5, 0.5) * side, wide, tall, rng.uniform(0.4, 1.2)))


def lips(rng: Random, image: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    wide, tall = rng.uniform([20, 5], [29, 11])
    v = v + rng.normal(0, 0.004) * u * u
    image = tint(
        image, rng.uniform(0.55, 0.85) ** np.array([0.4, 1, 0.85]), blot(u, v * (1 + (u / wide) ** 2), wide, tall)
    )
    image = tint(image, rng.uniform(0.25, 0.7) ** SHADOW, blot(u, v, 1.1 * wide, rng.uniform(0.6, 1.6), 0.8))
    return tint(image, rng.uniform(0.5, 1) ** SHADOW, blot(np.abs(u) - wide, v, 3, 2, 1.2))


def eye(rng: Random, image: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    wide = rng.uniform(12, 16)
    tall = rng.uniform(3, 6)
    hair = hair_colour(rng)
    arch = v - 0.02 * u * u
    image = tint(image, rng.uniform(0.7, 0.95) ** SHADOW, blot(u, v, 22, 14, 1.2))
    image = tint(image, rng.uniform(0.65, 0.95) ** SHADOW, blot(u, arch + tall + 3.5, wide, 0.7, 1))
    if rng.random() < 0.45:
        opening = blot(u, v * (1 + (u / wide) ** 2), wide, tall)
        image = mix(image, rng.uniform(0.4, 0.85), opening)
        image = mix(image, hair if rng.random() < 0.7 else [0.25, 0.33, 0.38], opening * blot(u, v, 5.8, 5.8))
        image = mix(image, 0.04, blot(u, v, 2, 2, 0.4))
    ragged = np.clip(0.75 + 0.3 * noise(rng, len(image), 1.5), 0, 1)
    image = mix(image, hair, blot(u, arch + tall, wide, rng.uniform(0.6, 2), 0.8) * ragged * rng.uniform(0.05, 1))
    across, down = rng.uniform(1.8, 6.5, 2)
    corner = blot(u - wide - rng.uniform(-3, 5), v - rng.uniform(-3, 3), across, down, rng.uniform(0.5, 1.6))
    image = tint(image, rng.uniform(0.62, 0.92) ** np.array([rng.uniform(0, 0.7), 1, 1]), corner)
    return mix(image, hair, blot(u, v - 0.008 * u * u + rng.uniform(15, 22), 24, rng.uniform(2, 5), 0.7) * ragged)


def tuft(rng: Random, image: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """A small patch of beard: grainy, and greyer than pigment."""
    size = len(image)
    wide, tall = rng.uniform(3, 13, 2)
    grain = noise(rng, size, rng.uniform(1, 2)) + 0.5 * noise(rng, size, rng.uniform(2.5, 5))
    density = blot(u, v, wide, tall, rng.uniform(0.6, 1.5)) * (1 + rng.uniform(0.4, 1) * grain).clip(0)
    return tint(image, rng.uniform(0.6, 0.92) ** np.array([1, rng.uniform(0.8, 1.1), rng.uniform(0.55, 1)]), density)


def face(rng: Random, image: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    image = lips(rng, nose(rng, eye(rng, image, 32 - np.abs(u), v + 42), u, v), u, v - 24)
    for across, down in ((7, 11), (0, 38)):  # a moustache, and what grows under the lip
        if rng.random() < 0.5:
            image = tuft(rng, image, np.abs(u) - across * rng.uniform(0.5, 1.5), v - down)
    return image


def ear(rng: Random, image: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Its folds are shaded or flushed, and its bowl may be yellowish."""
    hue = np.array([rng.uniform(0.2, 0.8), 1, rng.uniform(0.9, 1.1)])
    depth = rng.uniform(0.45, 0.9)
    soft = rng.uniform(0.15, 0.5)
    for wide, tall in ((17, 30), (12, 22), (8, 11)):
        fold = blot(u, v, wide, tall, soft) - blot(u - 2.5, v - 1, wide - 1.5, tall - 2, 1.5 * soft)
        image = tint(image, depth ** (hue * rng.uniform(0.6, 1.2)), fold.clip(0))
    bowl = blot(u - 2, v - 1, rng.uniform(6, 11), rng.uniform(9, 17), rng.uniform(0.5, 1.2))
    wax = np.array([rng.uniform(0.5, 0.9), 1, rng.uniform(1, 2)])
    image = tint(image, rng.uniform(0.7, 0.95) ** wax, bowl * (1 + 0.25 * noise(rng, len(image), 7)))
    return tint(image, rng.uniform(0.15, 1) ** SHADOW, blot(u - 3, v - 2, 4, 6, 1))


# Each part, with the radius in millimetres that it keeps free of lesions, and its share.
PARTS = {
    nipple: (24, 0.13),
    navel: (22, 0.13),
    nose: (26, 0.08),
    lips: (32, 0.06),
    ear: (33, 0.12),
    eye: (30, 0.2),
    tuft: (15, 0.08),
    face: (65, 0.2),
}


def add_anatomy(rng: Random, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Draw one part. Also returns the mask of where no lesion should be put."""
    part = list(PARTS)[rng.choice(len(PARTS), p=[share for _, share in PARTS.values()])]
    radius_mm = PARTS[part][0]
    size = len(image)
    mm_per_pixel = log_uniform(rng, 0.28, 1.4)
    bend = rng.uniform(0.2, 0.9)
    u, v = (  # an atlas stretches them, and no two people are alike
        mm_per_pixel * rng.uniform(0.85, 1.15) * axis + bend * noise(rng, size, 9 / mm_per_pixel)
        for axis in axes(rng, size)
    )
    strength = np.float32(min(rng.uniform(0.35, 1.6), 1))  # a scanner's even light leaves them faint
    return image + strength * (part(rng, image, u, v) - image), np.hypot(u, v) < radius_mm
