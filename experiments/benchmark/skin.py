"""The rows of `skin3d`. Scans are generated. Photographs and close-ups are real, and need data."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from experiments.benchmark.timing import Row, Usage, against_import, command, installed, timed
from experiments.mole_map import FATES, MAP_PLACES_MM, write_map
from experiments.program import DATA
from skin3d_tf.skin.images import encode, read_image
from skin3d_tf.synthesis.visits import write_visits

CROWDED = 550  # lesions on freckled skin
ATLAS_PX = 4096
TENFOLD_ATLAS_PX = 12_952


def _visits(work: Path, **options: Any) -> list[Path]:
    return write_visits(Path(tempfile.mkdtemp(dir=work)), **options)


def _with_given_lesions(work: Path, lesions: int) -> Usage:
    paths = _visits(work, lesions=lesions, vertices=5000, atlas_px=256)
    for path in paths:
        path.with_suffix(".jpg").unlink()
    tables = ",".join(str(path.with_suffix(".csv")) for path in paths)
    return command("skin3d", work, "track", *paths, f"--lesions={tables}")


def tracking(work: Path) -> Iterator[Row]:
    few = _with_given_lesions(work, 50)
    yield against_import("track --lesions, 5,000 vertices, 50 lesions", few, 0.8)
    yield Row("the same, 500 lesions", _with_given_lesions(work, 500), "50 lesions", few, 2)


def atlases(work: Path) -> Iterator[Row]:
    paths = _visits(work, visits=5, lesions=CROWDED, vertices=5000, atlas_px=ATLAS_PX)
    two = command("skin3d", work, "track", *paths[:2], out=work / "series")
    yield against_import(f"track, two 4096² scans, {CROWDED} lesions", two, 2.5)
    command("skin3d", work, "track", *paths[:4], out=work / "series")
    yield Row(
        "adding a fifth visit", command("skin3d", work, "track", *paths, out=work / "series"), "two visits", two, 1
    )
    dense = _visits(work, lesions=CROWDED, vertices=300_000, atlas_px=ATLAS_PX)
    yield against_import("track, two of 300,000 vertices", command("skin3d", work, "track", *dense), 4)

    usual = command("skin3d", work, "detect", paths[0])
    yield against_import("detect, a 4096² scan", usual)
    texture = paths[0].with_suffix(".jpg")
    texture.write_bytes(encode(cv2.resize(read_image(texture), (TENFOLD_ATLAS_PX,) * 2), "JPEG"))
    yield Row("detect, ten times the texels", command("skin3d", work, "detect", paths[0]), "4096²", usual, 10)


def photographs(work: Path) -> Iterator[Row]:
    """Needs data."""
    if not DATA.value:
        return
    paths = sorted(Path(DATA.value, "photos").glob("*.jpg"))
    yield against_import("detect, a 24-megapixel photograph", command("skin3d", work, "detect", paths[0]), 0.6)
    yield against_import("track, two 24-megapixel photographs", command("skin3d", work, "track", *paths), 1.5)


def mole_maps(work: Path) -> Iterator[Row]:
    folders = [work / "earlier", work / "later"]
    write_map(folders, np.resize(list(FATES), len(MAP_PLACES_MM)).tolist(), np.random.default_rng(1))
    yield against_import("track, two visits of twelve photographs", command("skin3d", work, "track", *folders), 5)


def learning(work: Path) -> Iterator[Row]:
    """All but the export need data."""
    yield against_import("skin3d export", command("skin3d", work, "export"))
    if not DATA.value:
        return
    close_ups = Path(DATA.value, "lesions")
    few = command("skin3d", work, "build-dataset", close_ups, "--count=20", out=work / "composites")
    yield against_import("skin3d build-dataset, 20 composites", few)
    many = command("skin3d", work, "build-dataset", close_ups, "--count=200")
    yield Row("skin3d build-dataset, 200 composites", many, "20 composites", few, 10)
    trained = command("skin3d", work, "train", f"--data={work / 'composites'}", "--init=shipped", "--steps=20")
    yield against_import("skin3d train, 20 steps", trained)
    scored = timed(installed("skin3d"), "evaluate", close_ups, "--count=20")
    yield against_import("skin3d evaluate, 20 composites", scored)
