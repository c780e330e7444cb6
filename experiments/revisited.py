"""Two aligned patches of one photographed lesion, with a known change and a known nuisance between them."""

from collections.abc import Callable

import cv2
import numpy as np

from skin3d_tf.skin.images import encode
from skin3d_tf.synthesis.drawing import Random, blur, noise, strands
from skin3d_tf.synthesis.stamps import DIAMETER_PX, SIDE_PX, Stamp

FINE_PX = 195
PATCH_PX = 65
# sRGB, about the middles of Fitzpatrick's types I and II, III and IV, V, and VI
TONES = {"light": (228, 190, 170), "medium": (190, 140, 110), "brown": (135, 92, 66), "dark": (84, 58, 44)}
GROWTH = 1.2
BLOOD = np.array([0.03, 0.22, 0.18])  # what a red halo takes from each channel
PEN = np.array([0.25, 0.22, 0.45])
PLANE = (np.arange(FINE_PX) - (FINE_PX - 1) / 2) * (1 + 0j) + 1j * (np.arange(FINE_PX)[:, None] - (FINE_PX - 1) / 2)


def _soft(mask: np.ndarray) -> np.ndarray:
    return blur(mask.astype("f4"), 1.2)[..., None]


def _placed(stamp: Stamp, diameter_px: float) -> np.ndarray:
    zoom = diameter_px / DIAMETER_PX
    matrix = np.c_[zoom * np.eye(2), np.full(2, (FINE_PX - 1) / 2 - zoom * (SIDE_PX - 1) / 2)]
    return cv2.warpAffine(stamp.layers, matrix, PLANE.shape, borderValue=(1, 1, 1, 0))


def lesion(stamp: Stamp, diameter_px: float, change: str, rng: Random) -> np.ndarray:
    """(FINE_PX, FINE_PX, 3): its factor on the skin's colour. `change` is "none", or the word that should name it."""
    layers = _placed(stamp, diameter_px * (GROWTH if change == "grew" else 1))
    gain, body = layers[..., :3], layers[..., 3] > 0.5
    radius = diameter_px / 2
    way = np.exp(1j * rng.uniform(0, 2 * np.pi))
    edge = PLANE[body][(PLANE[body] / way).real.argmax()]
    changes: dict[str, Callable[[], np.ndarray]] = {
        "blackened": lambda: gain + _soft(body) * (np.array([0.07, 0.09, 0.15]) - gain),
        "dark-part": lambda: gain * (1 - 0.4 * _soft(body & ((PLANE / way).real > 0.25 * radius))),
        "dark-dot": lambda: gain * (1 - 0.8 * _soft(np.abs(PLANE - edge / 2) < 5)),
        "pale-patch": lambda: gain + _soft(np.abs(PLANE - edge / 3) < 0.45 * radius) * (1.1 - gain),
        "lobe": lambda: np.minimum(gain, 1 - _soft(np.abs(PLANE - 1.1 * edge) < radius / 2) * (1 - gain[body].mean(0))),
        "red-halo": lambda: gain * (1 - BLOOD * _soft(~body & (np.abs(PLANE) < 1.6 * radius))),
    }
    return changes[change]() if change in changes else gain


def nuisance(name: str, diameter_px: float, rng: Random) -> np.ndarray:
    """(FINE_PX, FINE_PX, 3 or 1): the factor of something that is no change."""
    across = (PLANE * np.exp(1j * rng.uniform(0, 2 * np.pi))).real
    if name == "pen ring":
        from_ring = np.abs(PLANE - complex(*rng.normal(0, 4, 2))) - diameter_px * rng.uniform(0.75, 1) - 20
        return 1 - (1 - PEN) * _soft(np.abs(from_ring) < rng.uniform(3, 8))
    if name == "hair":
        return 1 - 0.6 * strands(rng, FINE_PX, 8, 130, 0.08, 2).clip(0, 1)[..., None]
    if name == "shadow":
        return 1 - 0.45 * blur((across > rng.uniform(-50, 50)).astype("f4"), 12)[..., None]
    if name == "goose bumps":
        return 1 + 0.25 * np.gradient(noise(rng, FINE_PX, 9).clip(0.5), axis=1)[..., None]
    return np.ones((1, 1, 1))


def captured(gain: np.ndarray, tone: tuple[int, int, int], rng: Random) -> np.ndarray:
    """A uint8 patch of it: a little turned, stretched and shifted, in its own light, with noise and JPEG's losses."""
    linear = np.eye(2) + rng.normal(0, 0.02, (2, 2))
    middle = np.full(2, (FINE_PX - 1) / 2)
    matrix = np.c_[linear, middle - linear @ middle + rng.normal(0, 3, 2)]
    seen = cv2.warpAffine(gain.astype("f4"), matrix, PLANE.shape, borderMode=cv2.BORDER_REFLECT)
    seen = cv2.resize(blur(seen, rng.uniform(1.5, 3)), (PATCH_PX, PATCH_PX), interpolation=cv2.INTER_AREA)
    veil = rng.uniform(0, 0.08)
    seen = (veil + (1 - veil) * seen) * tone * rng.uniform(0.8, 1.05) * rng.uniform(0.94, 1.06, 3)
    seen += rng.normal(0, 2, (PATCH_PX, PATCH_PX, 1))
    jpeg = encode(seen.clip(0, 255).astype(np.uint8), "JPEG", 88)
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)[..., ::-1].clip(1)
