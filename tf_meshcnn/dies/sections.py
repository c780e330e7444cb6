"""Cross-sections of the full-resolution surface along a guide line: the surface near it, unrolled as a picture."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from tf_meshcnn.mesh import curves
from tf_meshcnn.mesh.core import Mesh, unit
from tf_meshcnn.mesh.surface import Surface

STATION_MM = 0.2  # between sections: a little over an edge of a laboratory scan
SAMPLE_MM = 0.05  # along a section: a third of such an edge
GUIDE_SMOOTHING_MM = 0.25
PLANE_SMOOTHING_MM = 0.6  # keeps neighbouring sections from crossing where the guide bends


@dataclass(frozen=True, eq=False)
class Sections:
    """One row for each station of the guide. A row runs from the preparation, over the guide, towards the root.

    points: (s, w, 3) on the surface, `SAMPLE_MM` apart along it, with the guide in the middle column.
    slopes: (s, w) in radians; 0 runs straight down the axis, and π/2 straight out, as on a shoulder.
    known: (s, w), false past a rim of the mesh, where the last point and slope are repeated.
    """

    points: np.ndarray
    slopes: np.ndarray
    known: np.ndarray

    @property
    def offsets_mm(self) -> np.ndarray:
        """(w,): each column's distance from the guide."""
        width = self.slopes.shape[1]
        return (np.arange(width) - width // 2) * SAMPLE_MM

    def at(self, columns: np.ndarray) -> np.ndarray:
        """(s, 3): the point of each row at a column that need not be whole."""
        rows = np.arange(len(columns))
        left = np.clip(columns.astype(int), 0, self.slopes.shape[1] - 2)
        share = (columns - left)[:, None]
        return (1 - share) * self.points[rows, left] + share * self.points[rows, left + 1]

    def columns_of(self, line: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where another line crosses each row (s,), and by how many millimetres it misses that row (s,)."""
        gaps = curves.distances_to(line, self.points, limit_mm=4 * SAMPLE_MM)
        rows = np.arange(len(gaps))
        nearest = gaps.argmin(1).clip(1, gaps.shape[1] - 2)
        before, after = gaps[rows, nearest - 1], gaps[rows, nearest + 1]
        return nearest + (before - after) / np.maximum(before + after, SAMPLE_MM), gaps.min(1)


class Slicer:
    """A consistently wound mesh in millimetres, prepared for cutting sections."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        self.surface = Surface(mesh)
        self._face_beyond = np.full(mesh.faces.size, -1)
        self._face_beyond[mesh.twins] = mesh.twins[:, ::-1] // 3

    def sections(self, line: np.ndarray, axis: np.ndarray, reach_mm: float) -> Sections:
        """Sections across a smoothed copy of the closed `line`, reaching `reach_mm` to either side.

        Their slopes are measured against the insertion `axis`.
        """
        guide = curves.smoothed(line, GUIDE_SMOOTHING_MM, STATION_MM)
        planes = unit(gaussian_filter1d(curves.tangents(guide), PLANE_SMOOTHING_MM / STATION_MM, axis=0, mode="wrap"))
        starts, faces = self._starts(guide)
        upwards = self._walk(starts, faces, -planes, reach_mm + SAMPLE_MM)
        downwards = self._walk(starts, faces, planes, reach_mm + SAMPLE_MM)
        paths = np.concatenate([upwards[:, :0:-1], downwards], 1)

        along = _walked(paths)
        along -= along[:, [upwards.shape[1] - 1]]
        half = round(reach_mm / SAMPLE_MM)
        offsets = np.arange(-half, half + 1) * SAMPLE_MM
        known = (offsets >= along[:, :1]) & (offsets <= along[:, -1:])

        # A slope is that of the chord over one sample's length, taken no farther out than the section goes.
        within = np.minimum(np.maximum(offsets, along[:, :1]), along[:, -1:])
        chords = _along(paths, along, within + SAMPLE_MM / 2) - _along(paths, along, within - SAMPLE_MM / 2)
        outwards = unit(np.cross(planes, axis))
        down = np.cross(planes, outwards)
        slopes = np.unwrap(np.arctan2(np.einsum("swk,sk->sw", chords, outwards), np.einsum("swk,sk->sw", chords, down)))
        slopes -= 2 * np.pi * np.rint(slopes[:, [half]] / (2 * np.pi))
        return Sections(_along(paths, along, within), slopes, known)

    def profiles(self, points: np.ndarray, planes: np.ndarray, reach_mm: float) -> np.ndarray:
        """(s, w, 3), `SAMPLE_MM` apart: from points of a line to its left, in the planes with these normals."""
        paths = self._walk(*self._starts(points), -planes, reach_mm)
        return _along(paths, _walked(paths), np.arange(0, reach_mm, SAMPLE_MM)[None])

    def _starts(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest places that lie strictly within a face, and those faces."""
        hits = self.surface.closest(points)
        return hits.points + 1e-4 * (self.mesh.centres[hits.faces] - hits.points), hits.faces

    def _walk(self, starts: np.ndarray, first_faces: np.ndarray, planes: np.ndarray, reach_mm: float) -> np.ndarray:
        """(s, k, 3): from each start, face by face along its plane, to the right of that plane's normal.

        A walk ends after `reach_mm`, at a rim, or where it has gone round; from then on its point repeats.
        """
        path = [starts]
        faces = first_faces.copy()
        walked = np.zeros(len(starts))
        going = np.arange(len(starts))
        while len(going):
            corners = self.mesh.vertices[self.mesh.faces[faces[going]]]
            heights = np.einsum("sck,sk->sc", corners - starts[going, None], planes[going])
            rising = (heights <= 0) & (heights[:, [1, 2, 0]] > 0)
            rows = np.flatnonzero(rising.any(1))
            going = going[rows]
            side = rising[rows].argmax(1)
            following = (side + 1) % 3
            share = (heights[rows, side] / (heights[rows, side] - heights[rows, following]))[:, None]

            points = path[-1].copy()
            points[going] = (1 - share) * corners[rows, side] + share * corners[rows, following]
            # The small toll ends a walk that is caught between two faces of a non-manifold edge.
            walked += np.maximum(np.linalg.norm(points - path[-1], axis=1), SAMPLE_MM / 20)
            path.append(points)
            faces[going] = self._face_beyond[3 * faces[going] + side]
            going = going[(walked[going] < reach_mm) & (faces[going] >= 0) & (faces[going] != first_faces[going])]
        return np.stack(path, 1)


def _walked(paths: np.ndarray) -> np.ndarray:
    """(s, k): the length of each polyline up to each corner."""
    return np.pad(np.linalg.norm(np.diff(paths, axis=1), axis=2).cumsum(1), ((0, 0), (1, 0)))


def _along(paths: np.ndarray, along: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Points (s, w, 3) at `places` (s, w) on polylines (s, k, 3) whose corners are at `along` (s, k)."""
    places = np.minimum(np.maximum(places, along[:, :1]), along[:, -1:])
    apart = (np.ptp(along) + 1) * np.arange(len(paths))[:, None]  # lays the rows end to end, for one look-up
    return np.stack([np.interp(places + apart, (along + apart).ravel(), paths[..., k].ravel()) for k in range(3)], 2)
