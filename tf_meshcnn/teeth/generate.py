"""A synthetic lower arch, for the demo and for tests. No shipped model was trained on it."""

import numpy as np

from tf_meshcnn.mesh.core import Mesh, grid_faces, unit
from tf_meshcnn.teeth import fdi

# From the central incisor backwards, in millimetres: width, thickness, and height above the gum's crest.
CROWNS_MM = np.array(
    [
        [5.6, 6, 7.2],
        [6.1, 6.3, 7.2],
        [7.2, 7.5, 7.8],
        [7.4, 7.8, 6.4],
        [7.5, 8.4, 5.6],
        [11.4, 10.6, 5],
        [10.8, 10.2, 4.4],
    ]
)
_MOLAR = [(along, across, 1.1) for along in (-0.45, 0.45) for across in (-0.52, 0.48)]
CUSPS = {4: [(0.0, 0.3, 1.4), (0.0, -0.5, 0.2)], 5: [(0.0, 0.42, 1.1), (0.0, -0.48, 0.7)], 6: _MOLAR, 7: _MOLAR}


def _crown(digit: int, along: np.ndarray, across: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Below one inside a tooth whose axis is at the origin. `across` grows towards the cheek."""
    width, thickness, height = CROWNS_MM[digit - 1]
    rise = (up / height).clip(-0.5, 1.2)
    u = along / (0.53 * width * (1 - 0.32 * (rise - 0.65) ** 2))
    if digit <= 3:
        v = (across - 0.8 * rise) / (thickness / 2 * (1 - (0.68, 0.68, 0.55)[digit - 1] * rise.clip(0) ** 1.1))
        top = height - (1.8 if digit == 3 else 0.3) * u**2
        return (np.abs(u) ** 2.6 + np.abs(v) ** 2.4 + (up / top.clip(1)).clip(0) ** 14) ** 0.4
    v = across / (thickness / 2 * (1 - 0.45 * (rise - 0.2) ** 2))
    top = height - 0.9 + sum(1.5 * size * np.exp(-((u - a) ** 2 + (v - b) ** 2) / 0.17) for a, b, size in CUSPS[digit])
    power = 3.0 if digit > 5 else 2.3
    return (np.abs(u) ** power + np.abs(v) ** power + (up / top).clip(0) ** 9) ** (1 / power)


def generate_arch(step_mm: float = 0.3, missing: tuple[int, ...] = ()) -> tuple[Mesh, np.ndarray]:
    """A mesh in millimetres, and its FDI number per face. `missing` leaves gaps."""
    middles = np.cumsum(CROWNS_MM[:, 0]) - CROWNS_MM[:, 0] / 2
    arc, angle = np.arange(-61, 61, step_mm), np.linspace(-2.05, 2.05, int(36 / step_mm))
    along, radii = arc[:, None, None], np.arange(2, 14, 0.05)
    across, up = radii * np.sin(angle)[:, None], radii * np.cos(angle)[:, None] - 3
    # Rays fan out from a line under the teeth. Each stops where it leaves the gum and the teeth for the last time.
    ridge = np.interp(np.abs(along), middles, CROWNS_MM[:, 1]) / 2 + 1.5
    papilla = np.cos(2 * np.pi * np.interp(np.abs(along), [-middles[0], *middles, 61], np.arange(-1, 8)))
    field = (
        np.abs(across / (ridge - 0.12 * up.clip(max=0))) ** 2.3 + ((up + 4).clip(0) / (5.5 - 1.1 * papilla)) ** 2.3
    ) ** 0.43
    field, owner = np.maximum(field, radii / 11), np.zeros(field.shape, np.int8)
    for number in set(fdi.NUMBERS["lower"][1:-1].tolist()) - set(missing):
        middle = middles[number % 10 - 1] * (1 if number > 40 else -1)
        rows = np.abs(arc - middle) < 7
        tooth = _crown(number % 10, along[rows] - middle, across, up)
        owner[rows], field[rows] = np.where(tooth < field[rows], number, owner[rows]), np.minimum(field[rows], tooth)
    last = len(radii) - 1 - (field[..., ::-1] < 1).argmax(2)[..., None]
    inner, outer = (np.take_along_axis(field, np.minimum(last + k, len(radii) - 1), 2)[..., 0] for k in (0, 1))
    radius = radii[last[..., 0]] + 0.05 * ((1 - inner) / (outer - inner + 1e-9)).clip(0, 1)

    heading = 1.3 * np.tanh(arc / 19)
    tangent = np.c_[np.cos(heading), -np.sin(heading), 0 * arc]
    line, outward = np.cumsum(tangent, 0) * step_mm, unit(np.cross([0, 0, 1], tangent))
    points = line[:, None] + radius[..., None] * (
        np.sin(angle)[:, None] * outward[:, None] + np.outer(np.cos(angle), [0, 0, 1])
    )
    mesh = Mesh((points - line.mean(0)).reshape(-1, 3), grid_faces(*radius.shape)[:, ::-1])
    return mesh, fdi.by_majority(mesh.faces, np.take_along_axis(owner, last, 2).ravel().astype(int))
