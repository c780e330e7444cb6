"""Make the dataset of the three shipped teeth models: python -m experiments.recipes.teeth --data=DATA/dental --out=DIR

`DIR/labelled` gets the scans with their numbers mended, in train, val and test folders, and `DIR/data` the dataset.
"""

import csv
from pathlib import Path

import numpy as np

from experiments import program
from tf_meshcnn.dataset import build_dataset
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.scan import Scan
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.data.labelled import read_labelled
from tf_meshcnn.teeth.file_names import patient_of

COPIES = 24
# The third scanner's patients who are not trained on. Those for testing have closed gaps or milk teeth.
THIRD_SCANNER_SPLITS = dict.fromkeys(("t06", "t12", "t31"), "val") | dict.fromkeys(("t15", "t20", "t26", "t27"), "test")
# Beyond numbers.csv, model-labelled from the crowns' areas and pictures. The first arch has two molars behind a closed
# gap. The second has two incisors only, so its labels call the canines incisors and the next premolars canines.
AUDITED = {
    "051_upper": {24: [24, 25], 25: [26], 26: [27]},
    "068_lower": {31: [31, 32], 32: [33], 33: [34], 34: [35], 41: [41, 42], 42: [43], 43: [44, 45]},
}


def accepted_numbers(dental: Path) -> dict[str, dict[int, list[int]]]:
    """For each arch whose labels count along the row, each such label's right numbers, likeliest first."""
    accepted = {arch: dict(labels) for arch, labels in AUDITED.items()}
    with (dental / "numbers.csv").open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            numbers = [int(word) for word in row["accepted"].split()]
            accepted.setdefault(row["arch"], {}).setdefault(int(row["label"]), numbers)
    return accepted


def scans_by_split(dental: Path) -> dict[Path, str]:
    """The split of every scan of 3D-IOSSeg and of the third scanner."""
    splits = {path: split for split in ("train", "val", "test") for path in sorted((dental / split).glob("*.ply"))}
    third = sorted((dental / "third-scanner").glob("*.ply"))
    return splits | {path: THIRD_SCANNER_SPLITS.get(patient_of(path), "train") for path in third}


def write_mended(dental: Path, out: Path) -> None:
    """Copy each scan into its split's folder, with the likeliest right numbers."""
    accepted = accepted_numbers(dental)
    for path, split in scans_by_split(dental).items():
        arch = read_labelled(path)
        table = np.arange(fdi.NUMBER_LIMIT)
        for label, numbers in accepted.get(path.stem, {}).items():
            table[label] = numbers[0]
        (out / split).mkdir(parents=True, exist_ok=True)
        write_scan(out / split / path.name, Scan(arch.mesh, face_labels=table[arch.numbers]))


def main() -> None:
    out = Path(program.OUT.value)
    write_mended(Path(program.DATA.value), out / "labelled")
    manifest = build_dataset(out / "labelled", out / "data", copies=COPIES)
    print({split: entry["examples"] for split, entry in manifest["splits"].items()}, manifest["skipped"])


if __name__ == "__main__":
    program.run(main)
