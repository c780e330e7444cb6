"""Labelled arches, and ways to try their measurement, for the mean crowns' recipe, the figures and the tests."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import igl
import numpy as np
from scipy.spatial.transform import Rotation

from tf_meshcnn.mesh.clean import clean, weld
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.surface import Surface
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.data.labelled import read_labelled
from tf_meshcnn.teeth.tooth import Tooth

SHORTEST_CONTACT_MM = 2.0  # a shorter shared border is a slip of the labelling brush


def upright_arches(folder: Path) -> Iterator[tuple[Path, Mesh, np.ndarray]]:
    """Each PLY of a folder: its path, its clean mesh in the arch's frame, and its FDI number per face."""
    for path in sorted(folder.glob("*.ply")):
        arch = read_labelled(path)
        assert arch.numbers is not None
        mesh, source = clean(arch.mesh)
        numbers = arch.numbers[source]
        yield path, mesh.moved(fdi.arch_frame(mesh, fdi.slots_of(numbers)).apply(mesh.vertices)), numbers


def labelled_contacts(mesh: Mesh, numbers: np.ndarray) -> dict[int, np.ndarray]:
    """For each tooth that shares a border with both its neighbours, the borders' centroids: (2, 3), mesial first."""
    slots = np.sort(fdi.slots_of(numbers)[mesh.twins // 3], 1)
    ends = mesh.vertices[mesh.sides[mesh.twins[:, 0]]]
    lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
    after = {}
    for slot in np.unique(slots[slots >= 0]):
        border = (slots == [slot, slot + 1]).all(1)
        if lengths[border].sum() > SHORTEST_CONTACT_MM:
            after[slot] = lengths[border] @ ends[border].mean(1) / lengths[border].sum()
    present = np.unique(numbers[numbers > 0])
    return {
        int(number): np.array([after[slot], after[slot - 1]])[:: 1 if number // 10 % 2 else -1]
        for number, slot in zip(present, fdi.slots_of(present))
        if slot in after and slot - 1 in after
    }


def turned(tooth: Tooth, turn_deg: float, tip_deg: float, towards_rad: float) -> Tooth:
    """The tooth turned about its long axis, then tipped in a direction. It must be measured again."""
    hinge = np.cos(towards_rad) * tooth.axes[0] + np.sin(towards_rad) * tooth.axes[1]
    turn, tip = Rotation.from_rotvec([turn_deg * tooth.axes[2], tip_deg * hinge], degrees=True)
    crown, curve = (
        (points - tooth.centre) @ (tip * turn).as_matrix().T + tooth.centre
        for points in (tooth.crown.vertices, tooth.curve)
    )
    return replace(tooth, crown=tooth.crown.moved(crown), curve=curve)


def is_watertight(mesh: Mesh) -> bool:
    """Whether, as an STL file holds it, each edge has two faces that run opposite ways, and the volume is positive."""
    stored = weld(mesh.moved(mesh.vertices.astype(np.float32).astype(float)))
    sides = set(map(tuple, stored.sides.tolist()))
    closed = len(sides) == len(stored.sides) and all(start != end and (end, start) in sides for start, end in sides)
    return bool(closed and np.sum((stored.centres - stored.centres.mean(0)) * stored.area_vectors) > 0)


def deepest_cut(first: Mesh, second: Mesh) -> float:
    """How far a vertex or a face's centre of either closed mesh lies inside the other."""
    depth = 0.0
    for one, other in ((first, second), (second, first)):
        points = np.vstack([one.vertices, one.centres])
        points = points[((points > other.vertices.min(0)) & (points < other.vertices.max(0))).all(1)]
        if len(points):
            inside = np.abs(igl.winding_number(other.vertices.copy(), other.faces.astype(np.int64), points)) > 0.5
            depth = max(depth, Surface(other).closest(points[inside]).distances.max(initial=0))
    return depth
