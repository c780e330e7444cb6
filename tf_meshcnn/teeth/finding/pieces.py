"""Sort a scan's loose pieces: separate jaws, and the crowns of an aligner set-up, which are shells of their own."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from tf_meshcnn.mesh.core import Mesh, components, sum_by
from tf_meshcnn.mesh.surface import Surface

SHELL_MM2 = (50.0, 1100.0)  # from the crown of a milk incisor to a molar with its roots
SHELL_RADIUS_MM = 16.0  # half of a canine with its root
MOST_OPEN = 0.45  # a shell's opening against its area: a crown has about a quarter, and a flat scrap one
FEWEST_SHELLS = 3
SMALLEST_JAW_MM2 = 300.0  # two teeth with their gum
SMALLEST_JAW_SHARE = 0.04  # of the largest piece, which can be a plinth
TOUCHING_MM = 0.1  # no scanner sees into a narrower cleft
CREST_LEVER = 4.0  # a gum is closed this many times as far under its centre as its crest is over it
SAMPLE = 4000  # faces of a large piece that stand for it in a search


@dataclass(frozen=True, eq=False)
class Part:
    """Pieces that belong together.

    Attributes:
        mesh: Their surface, as far as a scanner would see it.
        faces: For each of its faces, the index in the whole scan.
        shells: For each of its faces, the set-up's crown, or 0. None for an ordinary scan.
        whole: The same set-up with its hidden faces, wound outwards.
    """

    mesh: Mesh
    faces: np.ndarray
    shells: np.ndarray | None = None
    whole: "Part | None" = None

    def subset(self, keep: np.ndarray) -> "Part":
        return Part(self.mesh.subset(keep), self.faces[keep], None if self.shells is None else self.shells[keep])


def _within(points: np.ndarray, solid: Mesh) -> np.ndarray:
    """Whether each point lies behind a surface that is wound outwards, or touches it."""
    hits = Surface(solid).closest(points)
    normals = solid.interpolate(solid.vertex_normals, hits.faces, hits.weights)
    heights = np.sum((points - hits.points) * normals, 1)
    # Beyond the edge of an open surface, a point is beside it and not behind it.
    return (heights < -0.3 * hits.distances) | (hits.distances < TOUCHING_MM)


def _exposed(mesh: Mesh, shells: np.ndarray) -> np.ndarray:
    """Mask of the faces of a set-up that are neither sunk in the gum nor within another crown."""
    hidden = np.zeros(len(shells), bool)
    if mesh.areas[shells == 0].sum() > SMALLEST_JAW_MM2:  # less is a crumb, and no gum
        hidden[shells > 0] = _within(mesh.centres[shells > 0], mesh.subset(shells == 0))
    for label in np.unique(shells[shells > 0]):
        shell = mesh.subset(shells == label)
        boxed = (mesh.centres > shell.vertices.min(0) - TOUCHING_MM) & (
            mesh.centres < shell.vertices.max(0) + TOUCHING_MM
        )
        others = np.flatnonzero(boxed.all(1) & (shells != label) & ~hidden)
        hidden[others] = _within(mesh.centres[others], shell)
    return ~hidden


class Pieces:
    """The connected pieces of a clean surface in millimetres.

    Attributes:
        shells: For each face, its set-up's crown, or 0. All are 0 on an ordinary scan.
        bodies: For each face, the large piece that it is in or nearest to, from 0.
    """

    def __init__(self, surface: Mesh) -> None:
        self._surface = surface
        self._piece = components(surface.twins // 3, len(surface.faces))
        count = self._piece.max() + 1
        self.shells = self.bodies = np.zeros(len(surface.faces), int)
        if count == 1:
            return
        areas = np.bincount(self._piece, surface.areas) + 1e-12
        middles = sum_by(self._piece, surface.centres * surface.areas[:, None], count) / areas[:, None]
        self._offsets = surface.centres - middles[self._piece]
        is_shell = self._are_shells(areas)
        self.shells = (np.cumsum(is_shell) * is_shell)[self._piece]
        large = ~is_shell & (areas >= max(SMALLEST_JAW_MM2, SMALLEST_JAW_SHARE * areas.max()))
        if large.sum() > 1:
            self.bodies = self._nearest_body(large)[self._piece]

    def _are_shells(self, areas: np.ndarray) -> np.ndarray:
        openings = np.linalg.norm(sum_by(self._piece, self._surface.area_vectors, len(areas)), axis=1)
        outlying = np.bincount(self._piece, np.linalg.norm(self._offsets, axis=1) > SHELL_RADIUS_MM)
        found = (areas > SHELL_MM2[0]) & (areas < SHELL_MM2[1]) & (openings < MOST_OPEN * areas) & (outlying == 0)
        return found & (found.sum() >= FEWEST_SHELLS)

    def _nearest_body(self, large: np.ndarray) -> np.ndarray:
        """For each piece, the large one that most of its faces are nearest to."""
        body = np.cumsum(large) - 1
        held = np.flatnonzero(large[self._piece])
        held = held[:: max(1, len(held) // (SAMPLE * large.sum()))]
        loose = np.flatnonzero(~large[self._piece])
        nearest = held[cKDTree(self._surface.centres[held]).query(self._surface.centres[loose])[1]]
        votes = np.zeros((len(large), large.sum()), np.float32)
        np.add.at(votes, (self._piece[loose], body[self._piece[nearest]]), 1)
        return np.where(large, body, votes.argmax(1))

    def _lean_to_crowns(self, gum: int, faces: np.ndarray) -> float:
        """What an open gum's volume gains when it is closed far from its crest, which is where the crowns stand.

        About its own centre, a shallow horseshoe's volume can have either sign. A closed gum gains nothing.
        """
        own = self._piece == gum
        on_shells = faces[self.shells[faces] > 0]
        one_of_each = on_shells[np.unique(self.shells[on_shells], return_index=True)[1]]
        middles = self._surface.centres[one_of_each] - self._offsets[one_of_each]
        crest = self._offsets[own][cKDTree(self._surface.centres[own]).query(middles)[1]].mean(0)
        return float(CREST_LEVER * crest @ self._surface.area_vectors[own].sum(0))

    def part(self, bodies: list[int]) -> Part:
        """The surface of some bodies, with the smaller pieces that go with them."""
        faces = np.flatnonzero(np.isin(self.bodies, bodies))
        if not self.shells[faces].any():
            return Part(self._surface if len(faces) == len(self.bodies) else self._surface.subset(faces), faces)
        volumes = np.bincount(self._piece, np.sum(self._offsets * self._surface.area_vectors, 1))
        if len(rest := faces[self.shells[faces] == 0]):
            gum = int(np.bincount(self._piece[rest], self._surface.areas[rest]).argmax())
            volumes[gum] += self._lean_to_crowns(gum, faces)
        corners = self._surface.faces
        outwards = Mesh(self._surface.vertices, np.where(volumes[self._piece, None] < 0, corners[:, ::-1], corners))
        whole = Part(outwards.subset(faces), faces, self.shells[faces])
        exposed = _exposed(whole.mesh, self.shells[faces])
        return replace(whole.subset(exposed) if exposed.any() else whole, whole=whole)
