"""Make a labelled arch look as other scanners and other mouths would leave it.

Each step takes and returns a mesh in the arch's frame and its slots per face. Sizes are in millimetres, and are
guesses at the range that a lab sees.
"""

from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial import cKDTree

from tf_meshcnn.mesh.core import Mesh, components, join, unit
from tf_meshcnn.mesh.simplify import cluster
from tf_meshcnn.mesh.smoothing import relaxed
from tf_meshcnn.mesh.surface import Surface
from tf_meshcnn.shipped import SLOTS

Labelled = tuple[Mesh, np.ndarray]
FLAT = np.array([1.0, 1.0, 0.0])
UP = np.array([0.0, 0.0, 1.0])
# Which tooth a closed gap lacks, from the central incisor backwards: orthodontists mostly take premolars.
CLOSED_SHARES = np.array([0.06, 0.1, 0.04, 0.45, 0.27, 0.08])


def _present(slots: np.ndarray) -> np.ndarray:
    return np.unique(slots[slots >= 0])


def _keep(mesh: Mesh, slots: np.ndarray, keep: np.ndarray) -> Labelled:
    """The chosen faces, unless fewer than two teeth would be left."""
    left_mm2 = np.bincount(slots[keep] + 1, mesh.areas[keep], SLOTS + 1)[1:]
    return (mesh.subset(keep), slots[keep]) if (left_mm2 > 30).sum() >= 2 else (mesh, slots)


def waves(points: np.ndarray, length_mm: float, rng: np.random.Generator) -> np.ndarray:
    """A smooth random field (n, 3) of about unit size."""
    phases = points @ rng.normal(0, np.pi / length_mm, (3, 12)) + rng.uniform(0, 2 * np.pi, 12)
    return np.sin(phases) @ rng.normal(0, 0.4, (12, 3))


def _spanned(mesh: Mesh, gone: np.ndarray, hold: np.ndarray) -> tuple[Mesh, np.ndarray]:
    """Faces `gone` as a membrane, and its vertices. `hold` is how strongly each vertex pulls at it."""
    free = (mesh.incidence @ ~gone == 0) & (mesh.incidence @ gone > 0)
    vertices = mesh.vertices.copy()
    if free.any():
        pull = mesh.adjacency[free] @ sparse.diags_array(np.where(free, 1.0, hold))
        system = sparse.diags_array(pull.sum(1) + 1e-6) - pull[:, free]
        vertices[free] = spsolve(system.tocsc(), pull[:, ~free] @ vertices[~free] + 1e-6 * vertices[free])
    return mesh.moved(vertices), free


def _healed(mesh: Mesh, slots: np.ndarray, gone: np.ndarray, rng: np.random.Generator) -> Labelled:
    """Crowns replaced by gum. Faces that reach up to a neighbour become that neighbour's wall."""
    stays = ~gone & (slots >= 0)
    owner = np.full(len(mesh.vertices), -1)
    owner[mesh.faces[stays]] = slots[stays, None]
    on_gum = mesh.incidence @ (slots < 0) > 0
    flat, free = _spanned(mesh, gone, np.where(on_gum, 1, 0.02))
    if free.sum() < 10 or len(_present(slots[stays])) < 2:
        return mesh, slots
    near = (cKDTree(flat.vertices[free]).query(flat.vertices, distance_upper_bound=2)[0] < 2) & (owner < 0)
    healed = relaxed(flat, [0.5 * near[:, None]] * rng.integers(1, 10))
    return healed, np.where(gone, np.where(on_gum, -1, owner)[mesh.faces].max(1), slots)


def extract_teeth(mesh: Mesh, slots: np.ndarray, rng: np.random.Generator) -> Labelled:
    """Leave a toothless ridge in the place of one tooth, or sometimes of several in a row."""
    first = rng.choice(_present(slots))
    return _healed(mesh, slots, (slots >= first) & (slots < first + rng.geometric(0.65)), rng)


def place_scan_body(mesh: Mesh, slots: np.ndarray, rng: np.random.Generator) -> Labelled:
    """Replace a tooth by an implant's scan body or healing cap: a post, which counts as gum."""
    gone = slots == rng.choice(_present(slots))
    mesh, slots = _healed(mesh, slots, gone, rng)
    centre = mesh.centres[gone].mean(0)
    offsets = (mesh.vertices - centre) * FLAT
    radius_mm = rng.uniform(1.8, 2.8)
    within = (np.linalg.norm(offsets, axis=1) < radius_mm + 0.5) & (mesh.incidence @ (~gone | (slots >= 0)) == 0)
    # The membrane's rings of vertices become the post's wall, and the innermost its top.
    outwards = np.linalg.norm(offsets[within], axis=1, keepdims=True) / (radius_mm + 0.5)
    vertices = mesh.vertices.copy()
    vertices[within] = centre + unit(offsets[within]) * radius_mm * np.minimum(outwards / 0.5, 1)
    vertices[within] += UP * rng.uniform(2, 11) * np.minimum((1 - outwards) / 0.5, 1)
    return mesh.moved(vertices), slots


def _close(mesh: Mesh, slots: np.ndarray, slot: int) -> Labelled:
    if not np.isin([slot - 1, slot, slot + 1], slots).all():
        return mesh, slots
    before, centre, after = (mesh.centres[slots == slot + step].mean(0) for step in (-1, 0, 1))
    side = 1 if slot >= SLOTS // 2 else -1
    distal = side * unit((after - before) * FLAT)
    gone = slots == slot
    start, end = np.percentile(mesh.centres[gone] @ distal, [3, 97])
    flat = _spanned(mesh, gone, np.ones(len(mesh.vertices)))[0]
    # The teeth behind the gap move forwards, and the palate between the two sides shears.
    own_side = (flat.vertices[:, 0] / (0.6 * centre[0])).clip(0, 1) if abs(centre[0]) > 13 else 1
    travel = 0.93 * (flat.vertices @ distal - start).clip(0, end - start) * own_side
    closed = flat.moved(flat.vertices - np.outer(travel, distal))
    slots = slots.copy()
    slots[gone] = slots[~gone][cKDTree(closed.centres[~gone]).query(closed.centres[gone])[1]]
    return closed, slots


def close_gaps(mesh: Mesh, slots: np.ndarray, rng: np.random.Generator) -> Labelled:
    """Take a tooth out and move those behind it into contact, on one side or on both."""
    rank = rng.choice(len(CLOSED_SHARES), p=CLOSED_SHARES)
    pair = rng.permutation([SLOTS // 2 - 1 - rank, SLOTS // 2 + rank])
    for slot in pair[: 1 + (rank > 0 and rng.random() < 0.6)]:
        mesh, slots = _close(mesh, slots, slot)
    return mesh, slots


def smooth_gum(mesh: Mesh, slots: np.ndarray, rng: np.random.Generator) -> Labelled:
    """Gum without its own shape, as an aligner set-up has."""
    return relaxed(mesh, [0.6 * (mesh.incidence @ (slots >= 0) == 0)[:, None]] * rng.integers(3, 30)), slots


def trim_gum(mesh: Mesh, slots: np.ndarray, rng: np.random.Generator) -> Labelled:
    """Keep a strip of gum along the teeth, which also removes the palate."""
    width = rng.uniform(2, 10)
    distance = cKDTree(mesh.centres[slots >= 0][::3]).query(mesh.centres, distance_upper_bound=width)[0]
    return _keep(mesh, slots, (distance < width) | (slots >= 0))


def cut_away(mesh: Mesh, slots: np.ndarray, rng: np.random.Generator) -> Labelled:
    """Keep about a quadrant, or sometimes the front or a few back teeth."""
    angle, reach = rng.normal(0, [0.12, 3]) if rng.random() < 0.6 else rng.uniform([-0.8, -12], [1.7, 10])
    direction = np.array([rng.choice([-1, 1]) * np.cos(angle), np.sin(angle), rng.normal(0, 0.05)])
    return _keep(mesh, slots, mesh.centres @ direction > reach)


def cut_short(mesh: Mesh, slots: np.ndarray, rng: np.random.Generator) -> Labelled:
    """Keep what a scanner's wand sees on its way over two to seven teeth, with a ragged edge."""
    present = _present(slots)
    count = min(rng.choice([2, 3, 3, 4, 4, 5, 5, 6, 7]), len(present))
    first = rng.integers(-1, len(present) - count + 2).clip(0, len(present) - count)
    centres = np.array([mesh.centres[slots == slot].mean(0) for slot in present])
    wanted = np.isin(np.arange(len(present)), first + np.arange(count))
    places = mesh.centres + rng.uniform(0, 0.8) * waves(mesh.centres, 8, rng)
    gaps = np.linalg.norm((places[:, None] - centres) * [1, 1, 0.7], axis=2)
    inside = gaps[:, wanted].min(1)
    outside = gaps[:, ~wanted].min(1, initial=np.inf)
    return _keep(mesh, slots, (inside < outside + rng.uniform(-0.5, 3)) & (inside < rng.uniform(8, 18)))


def punch_holes(mesh: Mesh, slots: np.ndarray, rng: np.random.Generator) -> Labelled:
    """Leave out a few spots that the scanner missed."""
    places = mesh.centres[rng.integers(len(slots), size=rng.integers(1, 12))]
    return _keep(mesh, slots, cKDTree(places).query(mesh.centres, distance_upper_bound=3)[0] > rng.uniform(0.7, 2))


class _Skirt:
    """Rows of gum hung from a mesh's longest rim. `outline` is that rim smoothed, and `outwards` leads away from it."""

    def __init__(self, mesh: Mesh, smoothing: int) -> None:
        self.mesh = mesh
        loop = components(mesh.rim, len(mesh.vertices))[mesh.rim[:, 0]]
        self.used, rim = np.unique(mesh.rim[loop == np.bincount(loop).argmax()], return_inverse=True)
        self.rim = rim.reshape(-1, 2)
        ring = Mesh(mesh.vertices[self.used], self.rim[:, [0, 1, 1]])
        self.top = ring.vertices
        self.outline = relaxed(ring, [0.9] * smoothing).vertices
        along = np.zeros_like(self.outline)
        along[self.rim[:, 0]] = self.outline[self.rim[:, 1]] - self.outline[self.rim[:, 0]]
        self.outwards = unit(relaxed(ring.moved(np.cross(along, UP)), [0.9] * smoothing).vertices)

    def hung(self, slots: np.ndarray, rows: list[np.ndarray]) -> Labelled:
        starts = len(self.mesh.vertices) + len(self.used) * np.arange(len(rows))
        indices = [self.used, *(start + np.arange(len(self.used)) for start in starts)]
        faces = [self.mesh.faces]
        for upper, lower in pairwise(indices):
            a, b = upper[self.rim.T]
            c, d = lower[self.rim.T]
            faces += [np.c_[b, a, c], np.c_[b, c, d]]
        grown = Mesh(np.vstack([self.mesh.vertices, *rows]), np.vstack(faces))
        return grown, np.r_[slots, np.full(len(grown.faces) - len(slots), -1)]


def add_base(mesh: Mesh, slots: np.ndarray, rng: np.random.Generator) -> Labelled:
    """Drop a wall from the outer rim to a floor, as on a plaster or printed cast; sometimes onto a wider plinth."""
    if not len(mesh.rim):
        return mesh, slots
    skirt = _Skirt(mesh, rng.choice([0, 10, 150]))
    foot = (skirt.outline + rng.uniform(-1, 4) * skirt.outwards) * FLAT
    foot += UP * (mesh.vertices[:, 2].min() - rng.uniform(1, 30))
    rows = list(np.linspace(skirt.top, foot, rng.integers(2, 9))[1:])
    middle = foot.mean(0)
    if rng.random() < 0.4:
        radius_mm = np.linalg.norm(foot - middle, axis=1).max() + rng.uniform(1, 12)
        edge = middle + radius_mm * unit(unit(foot - middle) + 0.8 * skirt.outwards)
        drop = UP * rng.uniform(3, 15)
        rows += [(foot + edge) / 2, edge, edge - drop / 2, edge - drop]
        middle = middle - drop
    if rng.random() < 0.8:
        rows += [middle + share * (rows[-1] - middle) for share in (0.7, 0.3, 0.01)]
    roughness_mm = rng.choice([0, 0.03, 0.2])
    return skirt.hung(slots, [row + rng.normal(0, roughness_mm + 1e-4, row.shape) for row in rows])


def add_soft_tissue(mesh: Mesh, slots: np.ndarray, rng: np.random.Generator) -> Labelled:
    """Carry the rim on into folded cheek, lip and tongue, which can rise past the crowns."""
    if not len(mesh.rim):
        return mesh, slots
    skirt = _Skirt(mesh, 40)
    reach = (rng.uniform(6, 16) * (0.7 + 0.6 * waves(skirt.outline, 40, rng)[:, :1])).clip(1, 25)
    rise = rng.uniform(0, 1.6)
    shares = np.linspace(0, 1, 11)[1:, None, None]
    rows = skirt.outline + (skirt.top - skirt.outline) * (1 - shares) ** 4
    rows += reach * (skirt.outwards * np.sin(1.5 * shares) + UP * (rise * shares**2 - 0.3 * shares))
    folds = rng.uniform(0.5, 2) * waves(rows, 9, rng) + rng.uniform(0, 0.5) * waves(rows, 3, rng)
    return skirt.hung(slots, list(rows + np.sqrt(shares) * folds))


def make_set_up(mesh: Mesh, slots: np.ndarray, rng: np.random.Generator) -> Labelled:
    """An aligner set-up: each crown a closed shell of its own, sunk in a smooth gum. It is not used for training."""
    gum = relaxed(_spanned(mesh, slots >= 0, np.ones(len(mesh.vertices)))[0], [0.6] * 30)
    pieces = [(gum.moved(gum.vertices - rng.uniform(0.5, 1.5) * UP), np.full(len(slots), -1))]
    for slot in _present(slots):
        crown = mesh.subset(slots == slot)
        skirt = _Skirt(crown, 5)
        tip = skirt.outline.mean(0) * FLAT + UP * (crown.vertices[:, 2].min() - 3)
        neck = tip + 0.75 * (skirt.outline - tip) * FLAT
        rows = [(skirt.top + neck) / 2, neck, tip + 0.01 * (neck - tip)]
        shell = skirt.hung(np.zeros(len(crown.faces)), rows)[0]
        pieces.append((shell.moved(shell.vertices + rng.normal(0, 0.1, 3)), np.full(len(shell.faces), slot)))
    return join([piece for piece, _ in pieces]), np.concatenate([own for _, own in pieces])


def remesh(mesh: Mesh, slots: np.ndarray, rng: np.random.Generator) -> Labelled:
    """A finer mesh, smoothed a little and sometimes resampled evenly, so that creases no longer lie on edges."""
    fine = relaxed(mesh.subdivided(), [0.5, -0.53, 0.3] * rng.integers(0, 4))
    fine = fine.moved(fine.vertices + rng.normal(0, rng.uniform(0.002, 0.015), fine.vertices.shape))
    fine_slots = np.tile(slots, 4)
    if rng.random() < 0.7:
        return fine, fine_slots
    even = cluster(fine, rng.uniform(0.4, 0.8))
    return even, fine_slots[Surface(fine).closest(even.centres).faces]


CHANCES = (
    (close_gaps, 0.25),
    (extract_teeth, 0.25),
    (extract_teeth, 0.1),
    (place_scan_body, 0.08),
    (smooth_gum, 0.1),
    (trim_gum, 0.3),
    (cut_away, 0.12),
    (cut_short, 0.28),
    (add_soft_tissue, 0.12),
    (add_base, 0.18),
    (punch_holes, 0.12),
    (remesh, 0.3),
)


def vary(mesh: Mesh, slots: np.ndarray, rng: np.random.Generator) -> Labelled:
    """Apply each step of `CHANCES` with its chance."""
    for step, chance in CHANCES:
        if rng.random() < chance:
            mesh, slots = step(mesh, slots, rng)
    return mesh, slots
