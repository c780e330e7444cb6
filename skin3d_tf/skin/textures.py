"""Load a scan's textures."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from skin3d_tf.skin.atlas import Sheet, flat_areas, sample
from skin3d_tf.skin.images import MAX_SIDE_PX, read_image
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.clean import weld
from tf_meshcnn.mesh.colours import to_linear, to_srgb
from tf_meshcnn.mesh.scan import WHITE, Material, Scan

ROUNDING = 0.002  # of the image's side: exporters' charts overstep its edge by less than this without meaning to
MAX_EXTENSION_PX = 4096  # a face that goes further beyond the image is covered with a pattern, not a photograph
PAD_MODES = {"repeat": "wrap", "mirror": "symmetric"}

# The test for a texture that is upside down.
THUMBNAIL_PX = 512
MAX_SAMPLES = 5000
MIN_SEAMS = 10
SEAM_GAP = 0.01  # between an edge's two places in the image
BLACK = 8
BLACK_COST = 50  # of a chart that lies wholly on black, in levels of mismatch
CLEARLY_LESS = 0.75


def _faces_by_material(scan: Scan, texture: Path | None) -> dict[Material, np.ndarray]:
    """Materials that differ only in name count as one."""
    if scan.uv is None:
        if texture:
            raise InputError("the mesh has no texture coordinates, so --texture cannot be laid on it")
        return {}
    mapped = np.isfinite(scan.uv).all((1, 2))
    owners = np.zeros(len(mapped), int) if scan.face_materials is None else scan.face_materials
    groups: dict[Material, np.ndarray] = {}
    for index, material in enumerate(scan.materials):
        if material.image is not None and (faces := mapped & (owners == index)).any():
            nameless = replace(material, name="")
            groups[nameless] = groups.get(nameless, faces) | faces
    if texture:
        if (count := len({material.image for material in groups})) > 1:
            raise InputError(f"the mesh has {count} textures, and --texture gives one; put them beside it instead")
        groups = {replace(next(iter(groups), Material("", None)), image=texture, tint=WHITE): mapped}
    return {material: np.flatnonzero(faces) for material, faces in groups.items()}


def texture_sources(scan: Scan, texture: Path | None) -> list[tuple[Path | bytes, np.ndarray]]:
    """The image of each of the scan's sheets, with its faces. `texture` takes the place of the scan's own."""
    groups = _faces_by_material(scan, texture)
    return [(material.image, faces) for material, faces in groups.items() if material.image is not None]


def _tinted(image: np.ndarray, tint: tuple[float, ...]) -> np.ndarray:
    if tint == WHITE:
        return image
    levels = to_srgb(to_linear(np.arange(256) / 255)[:, None, None] * tint)
    return cv2.LUT(image, np.rint(255 * levels).astype(np.uint8))


def _wrapped(coordinates: np.ndarray, wrap: str) -> np.ndarray:
    """One coordinate (k, 3) of each face's corners, moved onto the image. A face across an edge ends beyond 1."""
    if wrap == "clamp":  # sampling repeats the edge
        return coordinates
    first, second, third = coordinates.T
    low = np.minimum(np.minimum(first, second), third)
    middle = (first + second + third) / 3
    tile = np.floor(np.minimum(low + ROUNDING, middle))[:, None]
    moved = coordinates - tile
    if wrap == "repeat":
        return moved
    across = moved.max(1, keepdims=True) > 1 + ROUNDING
    return np.where(tile % 2 == 0, moved, np.where(across, 1 + moved, 1 - moved))


def _extended(image: np.ndarray, uv: np.ndarray, wrap: tuple[str, str]) -> np.ndarray:
    """The image, continued to the right and below as far as faces lie across those edges."""
    for coordinate, axis in ((0, 1), (1, 0)):
        beyond = uv[..., coordinate].max() - 1
        if wrap[coordinate] in PAD_MODES and beyond > ROUNDING:
            side = image.shape[axis]
            widths = np.zeros((3, 2), int)
            widths[axis, 1] = min(np.ceil(beyond * side), MAX_EXTENSION_PX, MAX_SIDE_PX - side)
            image = np.pad(image, widths, PAD_MODES[wrap[coordinate]])  # type: ignore[call-overload]
    return image


def _looks_flipped(scan: Scan, faces: np.ndarray, uv: np.ndarray, image: np.ndarray) -> bool:
    """Whether the image clearly fits the charts better upside down, as it does for some separate textures.

    The two sides of a seam should have one colour, and the charts should not lie on black.
    """
    uv = uv - np.floor(uv.mean(1, keepdims=True))
    twins = weld(scan.mesh.subset(faces)).twins
    middles = (uv + np.roll(uv, -1, 1)).reshape(-1, 2) / 2
    seams = twins[np.abs(np.subtract(*middles[twins.T])).max(1) > SEAM_GAP][:MAX_SAMPLES]
    if len(seams) < MIN_SEAMS:
        return False
    beside_seams = THUMBNAIL_PX * (middles + np.repeat(uv.mean(1), 3, 0)) / 2
    within_charts = THUMBNAIL_PX * uv[:: 1 + len(uv) // MAX_SAMPLES].mean(1)

    def mismatch(thumbnail: np.ndarray) -> float:
        first, second = (sample(thumbnail, beside_seams[side]).astype(float) for side in seams.T)
        on_black = sample(thumbnail, within_charts).max(1) < BLACK
        return float(np.median(np.abs(first - second).mean(1)) + BLACK_COST * on_black.mean())

    small = cv2.resize(image, (THUMBNAIL_PX, THUMBNAIL_PX), interpolation=cv2.INTER_AREA)
    small = cv2.GaussianBlur(small, (0, 0), 0.7)
    return mismatch(np.ascontiguousarray(small[::-1])) < CLEARLY_LESS * mismatch(small)


def load_sheets(scan: Scan, texture: Path | None = None, flip_v: bool | None = None) -> list[Sheet]:
    """Decode a scan's textures.

    Args:
        scan: As `read_scan` gives it.
        texture: An image to use in place of the scan's own.
        flip_v: Turn the texture upside down. By default that is decided from the seams, for `texture` alone.

    Returns:
        A sheet for each image, tinted and wrapped as its material says; none for a scan without a texture.

    Raises:
        InputError: An image cannot be read, or cannot be laid on the mesh.
    """
    sheets = []
    for material, faces in _faces_by_material(scan, texture).items():
        assert scan.uv is not None and material.image is not None
        image = _tinted(read_image(material.image), material.tint)
        uv = scan.uv[faces]
        if flip_v or (flip_v is None and texture and _looks_flipped(scan, faces, uv, image)):
            uv = uv * [1, -1] + [0, 1]
        uv = np.stack([_wrapped(uv[..., axis], wrap) for axis, wrap in enumerate(material.wrap)], 2)
        corners = uv * image.shape[1::-1]
        if not flat_areas(corners).sum() > 1:
            raise InputError("its texture coordinates cover no area; export it again with its texture")
        sheets.append(Sheet(_extended(image, uv, material.wrap), faces, corners))
    return sheets
