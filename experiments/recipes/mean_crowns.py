"""Average labelled crowns into one of each kind.

python -m experiments.recipes.mean_crowns --data=DATA/dental/train --out=tf_meshcnn/weights/mean_crowns
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from experiments import program
from experiments.labelled_crowns import labelled_contacts, upright_arches
from tf_meshcnn.mesh.core import sum_by, unit
from tf_meshcnn.mesh.rigid import best_rotation
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.measuring import axes
from tf_meshcnn.teeth.measuring.shapes import KINDS_PER_JAW, SHAPES_FILE, MeanCrowns, kind_of

POINTS = 300  # on each mean crown
ROUNDS = 6  # of aligning the crowns and averaging them
POOLED = 20_000  # samples of one kind that a round averages
NORMAL_MM = 1.5  # what a unit of difference in normal counts for, when samples are grouped
FEWEST_FACES = 150  # fewer are a tooth that has hardly erupted
MIDLINE_MM = 1.0  # half the width of the strip down a crown's middle that gives its long axis
WALL_COSINE = 0.7  # a wall faces within 45 degrees of the cheek or the tongue


@dataclass(frozen=True, eq=False)
class Crowns:
    """Crowns of one kind, each about its centre and in the arch's axes there. `contacts` is NaN where unknown."""

    points: np.ndarray
    normals: np.ndarray
    contacts: np.ndarray


def gather(folder: Path) -> list[Crowns]:
    """The labelled crowns under `folder`, by kind."""
    found: list[list[tuple[np.ndarray, ...]]] = [[] for _ in range(2 * KINDS_PER_JAW)]
    for _, mesh, numbers in upright_arches(folder):
        present = np.flatnonzero(np.bincount(numbers) >= FEWEST_FACES)[1:]
        present = present[np.argsort(fdi.slots_of(present))]
        points, normals = axes.sampled([mesh.subset(numbers == number) for number in present])
        centres = points.mean(1)
        contacts = labelled_contacts(mesh, numbers)
        for row, local in enumerate(axes.arch_axes(centres, present)):
            touching = contacts.get(present[row], np.full((2, 3), np.nan))
            vectors = points[row] - centres[row], normals[row], touching - centres[row]
            found[kind_of(present[row])].append(tuple(each @ local.T for each in vectors))
    return [Crowns(*map(np.array, zip(*kind))) for kind in found]


def mean_surface(points: np.ndarray, normals: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Points and normals in the midst of aligned samples: k-means, then each moved onto its neighbours' sheet."""
    samples = rng.permutation(np.c_[points.reshape(-1, 3), NORMAL_MM * normals.reshape(-1, 3)])[:POOLED]
    means = samples[:POINTS]
    for _ in range(4):
        group = cKDTree(means).query(samples)[1]
        means = (sum_by(group, samples, POINTS) + means) / (np.bincount(group, minlength=POINTS) + 1)[:, None]
    tree = cKDTree(samples)
    for _ in range(2):
        near = samples[tree.query(means, 2 * len(samples) // POINTS)[1]].mean(1)
        facing = unit(near[:, 3:])
        lift = ((near - means)[:, :3] * facing).sum(1, keepdims=True)
        means = np.c_[means[:, :3] + lift * facing, NORMAL_MM * facing]
    return means[:, :3], facing


def anatomical_axes(points: np.ndarray, normals: np.ndarray, contacts: np.ndarray, back_tooth: bool) -> np.ndarray:
    """Rows: from contact to contact; facial; and the long axis.

    A front tooth's long axis runs from the middle of its neck to its edge. A back tooth's lies midway between its
    facial and lingual walls.
    """
    mesial = unit(contacts[0] - contacts[1])
    facial = unit(np.cross([0, 0, 1], mesial))
    if back_tooth:
        facing = normals @ facial
        across = unit(normals[facing > WALL_COSINE].mean(0)) - unit(normals[facing < -WALL_COSINE].mean(0))
        upwards = np.cross(mesial, across)
    else:
        strip = points[np.abs(points @ mesial) < MIDLINE_MM]  # seen from the mesial, an arc that opens to the root
        neck = strip[np.argsort(np.arctan2(strip @ facial, strip[:, 2]))[[0, 1, -2, -1]]].mean(0)
        upwards = strip[np.argsort(np.linalg.norm(strip - neck, axis=1))[-3:]].mean(0) - neck
    facial = unit(np.cross(upwards, mesial))
    return np.array([mesial, facial, np.cross(mesial, facial)])


def mean_crown(crowns: Crowns, back_tooth: bool) -> tuple[np.ndarray, ...]:
    """One kind's row of `MeanCrowns`."""
    rng = np.random.default_rng(0)
    count = len(crowns.points)
    poses = axes.Poses(np.zeros((count, 3)), np.tile(np.eye(3), (count, 1, 1)), np.ones((count, 3)))
    for _ in range(ROUNDS):
        points, normals = mean_surface(poses.apply(crowns.points), crowns.normals @ poses.axes.transpose(0, 2, 1), rng)
        shape = MeanCrowns(points[None], normals[None], np.zeros((1, 2, 3)), np.eye(3)[None])
        poses, _ = axes.refined(poses, np.zeros(count, int), crowns.points, crowns.normals, shape, (1.5, 1.0, 1.0, 1.0))
        poses = axes.Poses(poses.origins, poses.axes, poses.scales / np.median(poses.scales, 0))
    contacts = np.nanmedian(poses.apply(crowns.contacts), 0)
    turn = anatomical_axes(points, normals, contacts, back_tooth)
    lean = turn @ best_rotation(np.eye(3), np.median(poses.axes, 0))
    return points @ turn.T, normals @ turn.T, contacts @ turn.T, lean


def main() -> None:
    kinds = gather(Path(program.DATA.value))
    rows = [mean_crown(crowns, kind % KINDS_PER_JAW >= 3) for kind, crowns in enumerate(kinds)]
    MeanCrowns(*map(np.array, zip(*rows))).write(Path(program.OUT.value) / SHAPES_FILE.name)
    print(
        f"{sum(len(crowns.points) for crowns in kinds)} crowns, at least {min(len(c.points) for c in kinds)} of a kind"
    )


if __name__ == "__main__":
    program.run(main)
