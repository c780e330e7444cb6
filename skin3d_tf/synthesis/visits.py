"""Generated visits of one person: posed, textured bodies with their true lesions."""

from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.annotations.files import Annotated, write_via
from skin3d_tf.body.model import Pose, body_model
from skin3d_tf.body.poses import random_pose
from skin3d_tf.skin.atlas import Atlas, Sheet, sample
from skin3d_tf.skin.images import encode
from skin3d_tf.skin.unwrap import bake, unwrap
from skin3d_tf.synthesis import skin
from skin3d_tf.synthesis.drawing import Random, blur, to_bytes
from skin3d_tf.synthesis.stamps import DIAMETER_PX, SIDE_PX, Photographs, Stamp, drawn_stamp
from tf_meshcnn.app.reading.tables import write_table
from tf_meshcnn.mesh.core import Mesh, tangent_axes, unit
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.scan import Material, Scan
from tf_meshcnn.mesh.simplify import remeshed
from tf_meshcnn.mesh.surface import Surface

DEMO_DATES = (date(2025, 3, 3), date(2026, 3, 2))
SPACING_M = 0.02
CHART_TEXEL_M = 0.0005
SKIN_PX = 1024
TURNOVER = 0.06
GROWING = 0.08
GROWTH = 1.5


@dataclass(frozen=True, eq=False)
class Mole:
    """On a face of the detailed body model. It is there from visit `first` to visit `last`."""

    face: int
    weights: np.ndarray
    stamp: Stamp
    diameter_mm: float
    growth: float
    first: int
    last: int


def _moles(rng: Random, count: int, visits: int, photos: Photographs | None) -> list[Mole]:
    model = body_model()
    turnover = round(TURNOVER * count)
    total = count + turnover * (visits - 1)
    body = model.detailed
    # Fingers, toes and the face are left clear: they are too narrow for a flat stamp.
    broad = np.flatnonzero(model.detailed_exposed[body.faces].all(1) & (body.areas > 5e-5))
    chosen, weights = body.subset(broad).sample(4 * total + 50, rng)
    order = rng.permutation(len(chosen))
    faces = broad[chosen[order]]
    weights = weights[order]
    crowded = cKDTree(body.interpolate(body.vertices, faces, weights)).query_pairs(SPACING_M, output_type="ndarray")[
        :, 1
    ]
    moles = []
    for number, k in enumerate(np.setdiff1d(np.arange(len(faces)), crowded)[:total]):
        stamp = photos.stamps[rng.integers(len(photos.stamps))] if photos else drawn_stamp(rng)
        first = 1 + (number - count) // turnover if number >= count else 0
        last = number // turnover if number < turnover * (visits - 1) else visits
        growth = GROWTH if rng.random() < GROWING else 1.0
        moles.append(Mole(faces[k], weights[k], stamp, rng.uniform(3, 7), growth, first, max(first, last)))
    return moles


def standing_pose(rng: Random, shape: np.ndarray) -> Pose:
    """As in a scanner: near the rest pose, with the limbs apart."""
    pose = random_pose(rng)
    return replace(pose, angles=0.22 * pose.angles, shape=shape, turn=np.eye(3), scale=1.0)


def _paint(
    mesh: Mesh, points: np.ndarray, normals: np.ndarray, moles: list[tuple[Stamp, float]], base: np.ndarray, side: int
) -> Sheet:
    corners, shape = unwrap(mesh, CHART_TEXEL_M)
    corners = corners * side / max(shape)
    shape = (side, side)
    axes = tangent_axes(normals)
    tree = cKDTree(points)
    reach = 1.4e-3 * max((size for _, size in moles), default=0)
    stamps = np.vstack(
        [to_bytes(blur(stamp.layers[..., :3], 1.5) / 2) for stamp, _ in moles] or [np.zeros((1, 1, 3), np.uint8)]
    )
    zooms = np.array([DIAMETER_PX * 1000 / size for _, size in moles])
    near = tree.query(mesh.centres)[0] < reach + np.linalg.norm(
        mesh.vertices[mesh.faces] - mesh.centres[:, None], axis=2
    ).max(1)
    light = (0.86 + 0.14 * mesh.vertex_normals @ unit(np.array([0.2, 0.7, 0.7]))).astype("f4")

    def shade(faces: np.ndarray, weights: np.ndarray) -> np.ndarray:
        pixels = np.abs(np.einsum("pk,pkx->px", weights, corners[faces]) % (2 * SKIN_PX) - SKIN_PX)
        colours = sample(base, pixels) * mesh.interpolate(light, faces, weights)[:, None]
        rows = np.flatnonzero(near[faces])
        places = mesh.interpolate(mesh.vertices, faces[rows], weights[rows])
        gaps, mole = tree.query(places, distance_upper_bound=reach)
        rows, places, mole = (values[np.isfinite(gaps)] for values in (rows, places, mole))
        inside = np.einsum("pax,px->pa", axes[mole], places - points[mole]) * zooms[mole, None] + SIDE_PX / 2
        for first in range(0, len(moles), 200):  # OpenCV samples images under 32,767 rows
            own = (mole >= first) & (mole < first + 200)
            spot = inside[own].clip(1, SIDE_PX - 1) + np.outer(mole[own] - first, [0, SIDE_PX])
            colours[rows[own]] *= sample(stamps[first * SIDE_PX : (first + 200) * SIDE_PX], spot) / 127.5
        return colours

    return Sheet(bake(corners, shape, shade), np.arange(len(corners)), corners)


def write_visits(
    folder: Path,
    *,
    visits: int = 2,
    lesions: int = 60,
    seed: int = 0,
    photos: Photographs | None = None,
    atlas_px: int = 3072,
    vertices: int | None = None,
) -> list[Path]:
    """Write visitK.obj with its texture, and its true lesions as points (visitK.csv) and as boxes (visitK.via.csv).

    A lesion has the same id at every visit. Returns the scans' paths.
    """
    rng = np.random.default_rng(seed)
    model = body_model()
    paths = []
    moles = _moles(rng, lesions, visits, photos)
    shape = rng.normal(0, 0.7, len(model.at_rest().shape))
    tone = skin.random_tone(rng)
    for visit in range(visits):
        mesh = model.detailed.moved(model.posed(model.detailed_skin, standing_pose(rng, shape)).points)
        here = {str(number): mole for number, mole in enumerate(moles, 1) if mole.first <= visit <= mole.last}
        faces = np.array([m.face for m in here.values()], int)
        weights = np.reshape([m.weights for m in here.values()], (-1, 3))
        points = mesh.interpolate(mesh.vertices, faces, weights)
        sizes = [m.diameter_mm * m.growth ** min(visit, 2) for m in here.values()]
        if vertices:
            hits = Surface(mesh := remeshed(mesh, vertices)).closest(points)
            points = hits.points
            faces = hits.faces
            weights = hits.weights
        base = skin.bare_skin(rng, SKIN_PX, tone * rng.uniform(0.92, 1.05), photos.textures if photos else [])
        sheet = _paint(
            mesh,
            points,
            mesh.face_normals[faces],
            [(m.stamp, size) for m, size in zip(here.values(), sizes)],
            to_bytes(base),
            atlas_px,
        )

        path = folder / f"visit{visit}.obj"
        image = path.with_suffix(".jpg")
        image.write_bytes(encode(sheet.image, "JPEG", 95))
        write_scan(path, Scan(mesh, uv=sheet.corners / sheet.image.shape[1::-1], materials=(Material("", image),)))
        rows = [
            {"id": name, "diameter_mm": size} | dict(zip("xyz", point))
            for name, point, size in zip(here, points, sizes)
        ]
        write_table(path.with_suffix(".csv"), ("id", "x", "y", "z", "diameter_mm"), rows)
        pixels = np.einsum("pk,pkx->px", weights, sheet.corners[faces])
        half = np.c_[sizes] / 2000 / Atlas(mesh, [sheet]).usual_texel(sheet) + 2
        write_via(
            path.with_suffix(".via.csv"), [Annotated(image.name, np.hstack([pixels - half, pixels + half]), list(here))]
        )
        paths.append(path)
    return paths
