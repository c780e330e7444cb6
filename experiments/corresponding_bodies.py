"""Pairs of visits made from real bodies in correspondence, such as FAUST's.

PERSON_POSE.ply is a body, and line k of PERSON_POSE.txt is its vertex at the k-th point that all bodies share.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.visit import Source
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.reading.tables import write_table
from tf_meshcnn.mesh.files import read_scan
from tf_meshcnn.mesh.surface import Surface

SPACING_M = 0.02
AVERAGING_M = 0.03
TURNOVER = 0.1


def _shared_points(paths: list[Path]) -> tuple[list[np.ndarray], np.ndarray]:
    """Each body's shared points, and their areas. Listed vertices are up to 2 cm off, so neighbours are averaged."""
    meshes = [read_scan(path).mesh for path in paths]
    listed = [np.loadtxt(path.with_suffix(".txt"), int) for path in paths]
    keys = np.hstack(
        [np.c_[mesh.vertices[index], 0.02 * mesh.vertex_normals[index]] for mesh, index in zip(meshes, listed)]
    )
    gaps, near = cKDTree(keys).query(keys, 16)
    weights = np.exp(-0.5 * (gaps / AVERAGING_M) ** 2)
    weights /= weights.sum(1, keepdims=True)
    points = [
        Surface(mesh).closest(np.einsum("pk,pkx->px", weights, mesh.vertices[index][near])).points
        for mesh, index in zip(meshes, listed)
    ]
    return points, gaps[:, -1] ** 2


def visit_pairs(folder: Path, scratch: Path, count: int, lesions: int) -> Iterator[list[Source]]:
    """Two poses of one person, with tables in which a lesion keeps its id. A tenth are gone and a tenth are new."""
    people = defaultdict(list)
    rng = np.random.default_rng(0)
    extra = round(TURNOVER * lesions)
    for path in sorted(folder.glob("*.ply")):
        people[path.stem.rpartition("_")[0]].append(path)
    if not (poses := [own for own in people.values() if len(own) > 1]):
        raise InputError("holds neither 3DBodyTex with its annotations nor two poses of one person", folder)
    for index in range(count):
        own = poses[index % len(poses)]
        paths = [own[k] for k in rng.choice(len(own), 2, replace=False)]
        points, areas = _shared_points(paths)
        drawn = rng.choice(len(areas), min(4 * lesions, len(areas)), replace=False, p=areas / areas.sum())
        sites = np.delete(drawn, cKDTree(points[0][drawn]).query_pairs(SPACING_M, output_type="ndarray")[:, 1])
        tables = [scratch / f"pair{index}-{visit}.csv" for visit in range(2)]
        for table, placed, first in zip(tables, points, (0, extra)):
            rows = [
                {"id": str(site)} | dict(zip("xyz", placed[site]))
                for site in rng.permutation(sites[first : first + lesions])
            ]
            write_table(table, ("id", "x", "y", "z"), rows)
        yield [Source(path, table) for path, table in zip(paths, tables)]
