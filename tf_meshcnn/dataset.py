"""Labelled dental scans to TFRecords of meshes under 6,000 vertices, in the arch's frame."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from tf_meshcnn.learning import building
from tf_meshcnn.learning.labelled import find_labelled
from tf_meshcnn.mesh.clean import surface_of
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.simplify import simplify
from tf_meshcnn.mesh.surface import Surface
from tf_meshcnn.mesh.units import MM_PER_UNIT
from tf_meshcnn.predictor import Predictor
from tf_meshcnn.shipped import SLOTS
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.data.labelled import LabelledArch, patient_under, read_labelled
from tf_meshcnn.teeth.data.pipeline import KIND, SCHEMA, UNKNOWN
from tf_meshcnn.teeth.data.placing import in_arch_frame
from tf_meshcnn.teeth.data.variation import vary
from tf_meshcnn.teeth.finding.band import band
from tf_meshcnn.teeth.finding.prepare import MAX_VERTICES, candidate_units, coarse_mesh

VARIATION_VERTICES = 20_000  # copies are made from a mesh no finer than this


def _band_example(arch: LabelledArch, share: float) -> dict[str, Any]:
    assert arch.painted is not None
    mesh = surface_of(arch.mesh)[0]
    mm_per_unit = MM_PER_UNIT[candidate_units(mesh)[0]]
    coarse = coarse_mesh(mesh.moved(mesh.vertices * mm_per_unit), share)
    margin = arch.painted[cKDTree(arch.mesh.vertices * mm_per_unit).query(coarse.vertices)[1]]
    pose = Predictor().locate(coarse)
    faces = coarse.flipped().faces if pose.inside_out else coarse.faces
    slots = np.full(len(faces), UNKNOWN)
    return {"vertices": pose.frame.apply(coarse.vertices), "faces": faces, "margin": margin, "slots": slots, "upper": 0}


def _tooth_example(mesh: Mesh, slots: np.ndarray, numbers: np.ndarray, share: float) -> dict[str, Any]:
    """`numbers` are those of the arch's teeth, and tell its jaw and which slots hold milk teeth."""
    mesh = mesh.moved(fdi.arch_frame(mesh, slots).apply(mesh.vertices))
    coarse = coarse_mesh(mesh, share)
    coarse_slots = slots[Surface(mesh).closest(coarse.centres).faces]
    milk_slots = [fdi.slots_of(number) for number in numbers if fdi.is_milk(number)]
    return {
        "vertices": coarse.vertices,
        "faces": coarse.faces,
        "margin": band(mesh, slots, coarse.vertices),
        "slots": coarse_slots + SLOTS * np.isin(coarse_slots, milk_slots),
        "upper": fdi.jaw_of(numbers[0]) == "upper",
    }


def examples_of(arch: LabelledArch, copies: int, rng: np.random.Generator, share: float = 1.0) -> list[dict[str, Any]]:
    """The scan as it is, then `copies` variations of it if it has tooth numbers. `share` scales the vertex budget."""
    if arch.numbers is None:
        return [_band_example(arch, share)]
    mesh, numbers = in_arch_frame(arch)
    slots = fdi.slots_of(numbers)
    present = np.unique(numbers[numbers > 0])
    examples = [_tooth_example(mesh, slots, present, share)]
    if copies and len(mesh.vertices) > VARIATION_VERTICES:
        light = simplify(mesh, VARIATION_VERTICES)
        slots = slots[Surface(mesh).closest(light.centres).faces]
        mesh = light
    shares = share * np.minimum(1, rng.uniform(0.65, 1.15, copies))
    return examples + [_tooth_example(*vary(mesh, slots, rng), present, own) for own in shares]


def build_dataset(
    folder: Path, out: Path, *, copies: int = 8, seed: int = 0, max_vertices: int = MAX_VERTICES
) -> dict[str, Any]:
    """Write the labelled scans under a folder as a dataset.

    Args:
        folder: Its folders named train, val and test are kept as splits; otherwise the scans are split by patient.
        out: The dataset's folder.
        copies: The variations of each training scan with tooth numbers. They go in a split of their own, which only
            the default network uses.
        seed: Of the variations.
        max_vertices: Of each stored mesh.

    Returns:
        The dataset's manifest, which lists the scans that were skipped, with causes.

    Raises:
        InputError: No scan can be used.
    """
    rng = np.random.default_rng(seed)
    numbered = []

    def records_of(path: Path, split: str) -> building.Records:
        arch = read_labelled(path)
        plain, *varied = examples_of(arch, copies if split == "train" else 0, rng, max_vertices / MAX_VERTICES)
        numbered.append(arch.numbers is not None and split == "train")
        return [(split, plain), *(("varied", example) for example in varied)]

    return building.build(
        folder,
        find_labelled(folder),
        out,
        KIND,
        SCHEMA,
        patient_of=partial(patient_under, folder),
        records_of=records_of,
        settings=lambda: {"max_vertices": max_vertices, "tooth_numbers": any(numbered)},
    )
