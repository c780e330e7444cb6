"""Skin without lesions, at a third to half a millimetre to the pixel."""

import cv2
import numpy as np

from skin3d_tf.synthesis.drawing import Random, axes, blur, dots, log_uniform, mix, noise, strands, tint

# Six simulated tones from very light to very dark, as sRGB.
TONES = np.array([[244, 214, 196], [226, 182, 154], [200, 152, 118], [164, 116, 82], [118, 78, 54], [72, 47, 36]]) / 255
SHADOW = np.array([0.75, 1, 1.1])  # the exponents of a shadow on skin, which is reddish


def random_tone(rng: Random) -> np.ndarray:
    place = rng.uniform(0, len(TONES) - 1)
    tone = np.array([np.interp(place, np.arange(len(TONES)), channel) for channel in TONES.T])
    return (tone.mean() + (tone - tone.mean()) * rng.uniform(0.65, 1.2)) * np.exp(rng.normal(0, 0.03, 3))


def tone_group(colour: np.ndarray) -> int:
    """The index of the tone with the nearest brightness."""
    return int(np.abs(TONES.mean(1) - colour.mean()).argmin())


def quilt(rng: Random, textures: list[np.ndarray], size: int) -> np.ndarray:
    """Real skin texture as gain, sewn from a few squares in random turns."""
    chosen = [textures[k] for k in rng.integers(len(textures), size=4)]
    side = len(chosen[0])
    zoom = rng.uniform(0.7, 1.5)
    count = int(size / zoom / side) + 2
    rows = [
        np.hstack([np.rot90(chosen[rng.integers(4)], int(rng.integers(4))) for _ in range(count)]) for _ in range(count)
    ]
    return cv2.resize(np.vstack(rows), None, fx=zoom, fy=zoom)[:size, :size]


def bare_skin(rng: Random, size: int, tone: np.ndarray, textures: list[np.ndarray]) -> np.ndarray:
    """Mottling, redness, pores and faint freckles."""
    rough = log_uniform(rng, 0.003, 0.022)
    light = (
        1 + rough * (noise(rng, size, rng.uniform(1.2, 3)) + 0.6 * noise(rng, size, 7)) + 0.02 * noise(rng, size, 40)
    )
    image = light[..., None] * tone.astype("f4")
    image = tint(image, [1.005, 0.975, 0.975], rng.uniform(0, 1) * noise(rng, size, log_uniform(rng, 8, 60)))
    if textures and rng.random() < 0.65:
        image *= 1 + (quilt(rng, textures, size) - 1) * np.float32(rng.uniform(0.4, 1.2))
    if rng.random() < 0.4:
        freckles = dots(rng, size, int(size**2 * log_uniform(rng, 3e-4, 6e-3)), rng.uniform(0.6, 1.3))
        image = tint(image, [0.93, 0.89, 0.86], rng.uniform(0.4, 1) * freckles)
    if rng.random() < 0.35:  # flushed places, which are fainter and softer than a pink lesion
        flush = dots(rng, size, size**2 // 5000 + 1, log_uniform(rng, 2, 9))
        image = tint(image, [rng.uniform(0.98, 1.01), *rng.uniform(0.945, 0.965, 2)], flush)
    return image


def add_sun_damage(rng: Random, image: np.ndarray, mm_per_pixel: float) -> np.ndarray:
    """Brown or red blotches of a few millimetres, which are too many and too faint to be lesions."""
    size = len(image)
    grain = rng.uniform(1.6, 3.2) / mm_per_pixel
    field = noise(rng, size, grain) + 0.45 * noise(rng, size, grain / 2) + 0.3 * noise(rng, size, 12 * grain)
    cover = ((field - rng.uniform(0.4, 1.7)) / rng.uniform(0.5, 1.5)).clip(0, 1)
    redness = rng.random()
    pigment = rng.uniform(0.06, 0.16) * np.array([0.7 - 0.45 * redness, 1, 1.3 - 0.35 * redness])
    return tint(image, np.exp(-pigment), blur(cover, 0.6))


def hair_colour(rng: Random) -> np.ndarray:
    return log_uniform(rng, 0.06, 0.55) * np.array([1, rng.uniform(0.65, 0.95), rng.uniform(0.45, 0.8)])


def add_hair(rng: Random, image: np.ndarray) -> np.ndarray:
    """Body hair or stubble, in patches."""
    size = len(image)
    if rng.random() < 0.6:
        count = int(size**2 * log_uniform(rng, 3e-4, 1.2e-2))
        cover = strands(rng, size, count, log_uniform(rng, 12, 60), rng.uniform(0.1, 0.55)) * rng.uniform(0.15, 0.7)
    else:
        cover = dots(rng, size, int(size**2 * log_uniform(rng, 0.01, 0.08)), 0.6) * rng.uniform(0.15, 0.6)
        cover *= (1 + rng.uniform(0, 0.6) * noise(rng, size, rng.uniform(3, 8))).clip(0)
    return mix(image, hair_colour(rng), cover * np.clip(0.8 + 0.5 * noise(rng, size, 90), 0, 1))


def add_marks(rng: Random, image: np.ndarray) -> np.ndarray:
    """Creases, veins, stretch marks or ink."""
    size = len(image)
    gain, width, softness, length = [
        ([0.6, 0.5, 0.48], 1, rng.uniform(0.6, 2), 90),
        ([0.4, 0.3, 0.28], 3, rng.uniform(1, 4), 160),
        ([0.88, 0.93, 0.98], 3, 2.5, 150),
        ([1.12, 1.12, 1.15], 2, 1.0, 60),
        ([0.25, 0.33, 0.45], 2, 0.7, 60),
    ][rng.integers(5)]
    lines = strands(rng, size, int(rng.integers(2, 12)), length, 0.6 if gain[0] < 0.3 else 0.12, width)
    return tint(image, gain, blur(lines, softness))


def add_light(rng: Random, image: np.ndarray) -> np.ndarray:
    """Shading, and sometimes a cast shadow or a sheen."""
    size = len(image)
    image = image * np.exp(rng.uniform(0.02, 0.16) * noise(rng, size, log_uniform(rng, 70, 250)))[..., None]
    if rng.random() < 0.25:
        edge = axes(rng, size)[0] + 15 * noise(rng, size, 70)
        image = tint(
            image, rng.uniform(0.45, 0.85) ** np.array([0.85, 1, 1.1]), (edge / log_uniform(rng, 2, 40)).clip(0, 1)
        )
    if rng.random() < 0.35:  # hollows and the shade beside bones, as large as a lesion but with no edge
        for _ in range(rng.integers(1, 5)):
            u, v = axes(rng, size)
            wide = log_uniform(rng, 7, 40)
            hollow = np.exp(-((u / wide) ** 2) - (v / wide / rng.uniform(1, 3)) ** 2)
            image = tint(image, (1 - rng.uniform(0.2, 1) * min(0.011 * wide, 0.35)) ** SHADOW, hollow)
    if rng.random() < 0.15:
        image = mix(image, 1.0, 0.2 * (noise(rng, size, 60) - 0.5).clip(0, 1) * (1 + 0.4 * noise(rng, size, 1.5)))
    return image
