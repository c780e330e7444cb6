"""Dies with their finish lines to TFRecords."""

from pathlib import Path
from typing import Any

import numpy as np

from tf_meshcnn.dies.data.examples import COPIES, examples_of
from tf_meshcnn.dies.data.labelled import checked_patient, read_labelled
from tf_meshcnn.dies.data.pipeline import SCHEMA
from tf_meshcnn.dies.shipped import DIES_KIND
from tf_meshcnn.learning import building
from tf_meshcnn.learning.labelled import find_labelled


def build_dataset(folder: Path, out: Path, *, copies: int = COPIES, seed: int = 0) -> dict[str, Any]:
    """Write the dies under `folder`, each with the `.xyz` file of its name, and any corrected results, as a dataset.

    Args:
        folder: Folders named train, val and test in it are kept as splits; otherwise the split is by patient.
        out: The dataset's folder.
        copies: Variations of each training die.
        seed: Of the variations.

    Returns:
        The manifest, which lists the files that were skipped and why.

    Raises:
        InputError: if no die can be used, or `out` holds other files.
    """
    rng = np.random.default_rng(seed)

    def records_of(path: Path, split: str) -> building.Records:
        return [(split, each) for each in examples_of(read_labelled(path), copies if split == "train" else 0, rng)]

    folder = Path(folder)
    paths = find_labelled(folder)
    return building.build(
        folder, paths, Path(out), DIES_KIND, SCHEMA, patient_of=checked_patient, records_of=records_of
    )
