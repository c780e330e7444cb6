"""Part closed shells that welding has fused, because they share vertex positions with each other or with a base."""

import numpy as np
from scipy import sparse

from tf_meshcnn.mesh.clean import unique_rows, weld, wind_consistently
from tf_meshcnn.mesh.core import Mesh, components, lengths, sum_by

CLOSED_BELOW = 0.1  # the opening's share of the area; 99 in 100 scanned crowns have over 0.2
FEWEST_FACES = 100  # of a shell; fewer are a flaw of the scan
FEWEST_SEAM_SIDES = 2  # a shared edge has four sides, of which two have two twins
MOST_DOUBLED = 0.4  # the share of faces that repeat another, above which a file is double-sided


def _closed_count(mesh: Mesh) -> int:
    piece = components(mesh.twins // 3, len(mesh.faces))
    openings = lengths(sum_by(piece, mesh.area_vectors, piece.max() + 1))
    return int(
        ((openings < CLOSED_BELOW * np.bincount(piece, mesh.areas)) & (np.bincount(piece) >= FEWEST_FACES)).sum()
    )


def _distinct_faces(mesh: Mesh) -> np.ndarray:
    """Those with three corners that repeat no earlier face. Two shells that touch have a face each, back to back."""
    from_least = np.take_along_axis(mesh.faces, (mesh.faces.argmin(1)[:, None] + np.arange(3)) % 3, 1)
    first = unique_rows(from_least)[0]
    a, b, c = mesh.faces.take(first, axis=0).T
    return first[(a != b) & (b != c) & (c != a)]


def _closing(sheet: np.ndarray, edge: np.ndarray) -> np.ndarray:
    """For each side on a seam or a rim, from 0 to 1, how well its sheet is closed there: by itself, or by one other."""
    uses = sparse.csr_array((np.ones(len(edge)), (sheet, edge)))
    bounds = (uses > 0).astype(float)
    shared = sparse.coo_array(bounds @ bounds.T)
    sizes = shared.diagonal()
    shares = (shared.row != shared.col) * shared.data / np.maximum(sizes[shared.row], sizes[shared.col])
    best = np.zeros(len(sizes))
    np.maximum.at(best, shared.row, shares)
    return np.where(uses[sheet, edge] > 1, 1, best[sheet])


def _paired_sides(mesh: Mesh, ranks: np.ndarray) -> np.ndarray:
    """(k, 2): the sides that belong together on each edge, where more than two may meet.

    A file lists one shell after another, so sides are paired in the order of their faces' `ranks`. Of an odd number,
    the one left over is that of the sheet which is least closed, such as a gum whose rim rests on a crown.
    """
    plain = mesh.plain_twins
    seam = np.delete(np.arange(mesh.faces.size), plain.ravel())
    edge = unique_rows(np.sort(mesh.sides[seam], 1))[1]
    uses = np.bincount(edge)
    closing = _closing(components(plain // 3, len(mesh.faces))[seam // 3], edge)
    even = np.delete(np.lexsort((-closing, edge)), (np.cumsum(uses) - 1)[uses % 2 == 1])
    paired = seam[even[np.lexsort((even, ranks[seam[even] // 3], edge[even]))]]
    return np.vstack([plain, paired.reshape(-1, 2)])


def _with_own_vertices(mesh: Mesh, piece: np.ndarray) -> Mesh:
    corners = np.c_[mesh.faces.ravel(), piece.repeat(3)]
    first, place = unique_rows(corners)
    return Mesh(mesh.vertices[corners[first, 0]], place.reshape(-1, 3))


def parted(scan: Mesh, cleaned: Mesh) -> tuple[Mesh, np.ndarray] | None:
    """As `clean.clean`, but each shell has its own vertices. None if that gives no more shells than `cleaned` has."""
    if len(cleaned.faces) < (1 - MOST_DOUBLED) * len(scan.faces):
        return None
    if np.count_nonzero(np.bincount(cleaned.twins.ravel()) > 1) < FEWEST_SEAM_SIDES:
        return None
    welded = weld(scan)
    kept = _distinct_faces(welded)
    sheets = welded.subset(kept)
    as_indexed = components(scan.sides, len(scan.vertices))[scan.faces[kept, 0]]
    _, first_faces, piece = np.unique(as_indexed, return_index=True, return_inverse=True)
    ranks = first_faces[piece]
    apart = _with_own_vertices(sheets, components(_paired_sides(sheets, ranks) // 3, len(kept)))
    shells = _closed_count(apart)
    return (wind_consistently(apart), kept) if shells and shells > _closed_count(cleaned) else None
