"""Settle a scan's topology and units, once, on the way in."""

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.clean import clean, without_scraps
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.shells import parted
from tf_meshcnn.mesh.simplify import cluster, simplify
from tf_meshcnn.mesh.units import MM_PER_UNIT

MAX_VERTICES = 5900  # the paper's limit is 6,000
FEWEST_VERTICES = 500
VERTICES_PER_MM2 = 2.2  # so that a quadrant is not meshed much more finely than a whole arch
DENSE_VERTICES = 50_000  # a finer mesh is first thinned on a grid, which is several times faster than collapsing it
CELL_MM = 0.3  # at 0.4 the outlines on dense validation arches begin to suffer
SPAN_MM = (12, 250)  # from two incisors to a pair of casts side by side
USUAL_UNITS = ("mm", "cm", "m", "in")  # commonest first
SPAN_POINTS = 20_000
LOOSE_REACH = 0.2  # of the scan's size; a set-up's crowns stand this far out of its gum


def dental_surface(scan: Mesh) -> tuple[Mesh, np.ndarray]:
    """The clean surface without scraps, with a set-up's shells apart; and for each face its index in `scan`."""
    surface, source = clean(scan)
    surface, source = parted(scan, surface) or (surface, source)
    keep = without_scraps(surface, reach=LOOSE_REACH)
    return (surface, source) if keep.all() else (surface.subset(keep), source[keep])


def candidate_units(mesh: Mesh, units: str | None = None) -> list[str]:
    """The units in which the mesh has the size of a dental scan, likeliest first; `units` alone if it is given.

    Raises:
        InputError: There are none.
    """
    if units and units not in MM_PER_UNIT:
        raise InputError(f"must be one of {', '.join(USUAL_UNITS)}, not {units!r}", "--units")
    points = mesh.vertices[:: max(1, len(mesh.vertices) // SPAN_POINTS)]
    span = float(np.ptp(points @ np.linalg.eigh(np.cov(points.T))[1][:, -1]))
    low, high = SPAN_MM
    if possible := [name for name in ([units] if units else USUAL_UNITS) if low <= span * MM_PER_UNIT[name] <= high]:
        return possible
    size = f"{span * MM_PER_UNIT[units]:.3g} mm" if units else f"{span:.3g} units"
    way_out = "check --units" if units else f"scale it to one of {', '.join(USUAL_UNITS)}"
    raise InputError(f"not a dental arch: it is {size} across, and scans of teeth are {low} to {high} mm; {way_out}")


def coarse_mesh(mesh_mm: Mesh, share: float = 1.0) -> Mesh:
    """The mesh that the network sees, with `share` of the usual vertex budget."""
    budget = np.clip(VERTICES_PER_MM2 * mesh_mm.areas.sum(), FEWEST_VERTICES, MAX_VERTICES)
    light = cluster(mesh_mm, CELL_MM) if len(mesh_mm.vertices) > DENSE_VERTICES else mesh_mm
    return simplify(light, int(share * budget))
