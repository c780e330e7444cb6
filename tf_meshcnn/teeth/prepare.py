"""Settle a scan's topology and units, once, on the way in."""

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.clean import clean, without_scraps
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.simplify import simplify
from tf_meshcnn.mesh.units import MM_PER_UNIT, likely_units

MAX_VERTICES = 5900  # the paper's limit is 6,000
VERTICES_PER_MM2 = 2.2  # so that a quadrant is not meshed much more finely than a whole arch
SPAN_MM = (18, 62, 140)  # from three teeth to a cast with its base


def surface_of(mesh: Mesh) -> tuple[Mesh, np.ndarray]:
    """The clean surface without loose scraps, and for each of its faces the index in `mesh`."""
    cleaned, source = clean(mesh)
    keep = without_scraps(cleaned)
    return (cleaned, source) if keep.all() else (cleaned.subset(keep), source[keep])


def candidate_units(mesh: Mesh, units: str | None = None) -> list[str]:
    """The units in which the mesh has the size of an arch, likeliest first."""
    points = mesh.vertices[:: max(1, len(mesh.vertices) // 20000)]
    span = float(np.ptp(points @ np.linalg.eigh(np.cov(points.T))[1][:, -1]))
    possible = [name for name in likely_units(span, *SPAN_MM) if name == units or (not units and name != "dm")]
    if not possible:
        size = f"{span * MM_PER_UNIT[units]:.3g} mm" if units else f"{span:.3g} units"
        raise InputError(f"not a dental arch: it is {size} across")
    return possible


def coarse_mesh(mesh_mm: Mesh, share: float = 1.0) -> Mesh:
    """The mesh that the network sees, with `share` of the usual vertex budget."""
    return simplify(mesh_mm, int(share * np.clip(VERTICES_PER_MM2 * mesh_mm.areas.sum(), 500, MAX_VERTICES)))
