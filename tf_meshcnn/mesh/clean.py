"""Turn what a scanner wrote into a connected, consistently wound surface."""

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.core import Mesh, components

MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, as in Fibonacci hashing


def _first_with_same_hash(rows: np.ndarray) -> np.ndarray:
    """Sorting one word for each row, its hash above its index, is several times faster than sorting by each column."""
    hashes = np.zeros(len(rows), np.uint64)
    for column in rows.T:
        hashes ^= (column + np.float64(0)).astype(float, copy=False).view(np.uint64)  # adding zero drops its sign
        hashes ^= hashes >> np.uint64(32)
        hashes *= MIXER
    index_mask = np.uint64((1 << len(rows).bit_length()) - 1)
    words = np.sort(hashes & ~index_mask | np.arange(len(rows), dtype=np.uint64))
    order = (words & index_mask).astype(np.int64)
    starts = np.r_[True, (words[1:] ^ words[:-1]) > index_mask][: len(rows)]
    first = np.empty(len(rows), np.int64)
    first[order] = order[starts][np.cumsum(starts) - 1]
    return first


def unique_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The index of each distinct row's first use, in order of appearance, and each row's place in that list."""
    first = _first_with_same_hash(rows)
    clashes = np.flatnonzero(rows.take(first, axis=0) != rows) // rows.shape[1]
    if len(clashes):
        clashes = np.unique(clashes)
        _, earliest, group = np.unique(rows[clashes], axis=0, return_index=True, return_inverse=True)
        first[clashes] = clashes[earliest][group.ravel()]
    is_first = first == np.arange(len(rows))
    return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[first]


def weld(mesh: Mesh) -> Mesh:
    """Merge vertices at the same position. Faces keep their order."""
    first, place = unique_rows(mesh.vertices)
    return Mesh(mesh.vertices.take(first, axis=0), place.take(mesh.faces))


def sound_faces(mesh: Mesh) -> np.ndarray:
    """Indices of the faces that have three different corners and repeat no earlier face."""
    a, b, c = mesh.faces.T
    proper = np.flatnonzero((a != b) & (b != c) & (c != a))
    a, b, c = mesh.faces.take(proper, axis=0).T
    ranked = np.stack([np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c), a + b + c], 1)
    return proper.take(unique_rows(ranked)[0])


def wind_consistently(mesh: Mesh) -> Mesh:
    """Make neighbouring faces agree on which side is out, following the majority of each patch."""
    twins = mesh.plain_twins
    clash = np.equal(*mesh.faces.take(twins).T)  # side k starts at corner k
    if not clash.any():
        return mesh
    # Node f is face f as it stands, and node f + m is that face reversed.
    count = len(mesh.faces)
    a, b = twins.T // 3
    links = np.vstack([np.c_[a, b + count * clash], np.c_[a + count, b + count * ~clash]])
    kept, turned = components(links, 2 * count).reshape(2, count)
    votes = np.bincount(kept, minlength=2 * count) + np.linspace(0, 0.5, 2 * count)  # the ramp settles ties
    return Mesh(mesh.vertices, np.where((votes[turned] > votes[kept])[:, None], mesh.faces[:, ::-1], mesh.faces))


def clean(mesh: Mesh) -> tuple[Mesh, np.ndarray]:
    """A welded, consistently wound copy, and for each of its faces the index in `mesh`."""
    welded = weld(mesh)
    kept = sound_faces(welded)
    sound = welded.subset(kept)
    if not sound.areas.sum() > 0:
        raise InputError("the mesh has no area")
    return wind_consistently(sound), kept


def without_scraps(mesh: Mesh, *, reach: float = 0.03) -> np.ndarray:
    """Mask of the faces that belong to the object.

    The piece with the most faces stays. So does any piece with a tenth as many, and any that lies within the box
    of those, grown by `reach` times its diagonal: a scanner can leave a tooth or a hand unattached.
    """
    piece = components(mesh.faces[:, [0, 1, 1, 2]].reshape(-1, 2), len(mesh.vertices))
    if not piece.any():
        return np.ones(len(mesh.faces), bool)
    sizes = np.bincount(piece[mesh.faces[:, 0]], minlength=piece.max() + 1)
    main = mesh.vertices[sizes[piece] >= sizes.max() / 10]
    slack = reach * np.linalg.norm(np.ptp(main, axis=0))
    outside = ((mesh.vertices < main.min(0) - slack) | (mesh.vertices > main.max(0) + slack)).any(1)
    keep = (np.bincount(piece, outside) == 0) & (sizes >= sizes.max() / 300)
    return keep[piece[mesh.faces[:, 0]]]


def surface_of(mesh: Mesh, reach: float = 0.03) -> tuple[Mesh, np.ndarray]:
    """The clean surface without loose scraps, and for each of its faces the index in `mesh`.

    A small piece is a scrap if it lies farther out than `reach` times the size of the rest.
    """
    cleaned, source = clean(mesh)
    keep = without_scraps(cleaned, reach=reach)
    return (cleaned, source) if keep.all() else (cleaned.subset(keep), source[keep])
