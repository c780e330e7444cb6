import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from skin3d_tf import cli
from tests import samples
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.scan import Material, Scan

SIZE_MM = 100
SPOTS_MM = np.array([[5, 30, 4], [50, 60, 7], [80, 25, 12]])  # by the frame, on the scan's seam, and large


def listed(path, points):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(points)
    return f"--lesions={path}"


def opened(folder, row, column):
    return np.asarray(Image.open(folder / row[column]))


def assert_masks_cover_the_spots(folder):
    rows = samples.rows(folder / "isic.csv")
    for row, (_, _, diameter) in zip(rows, SPOTS_MM, strict=True):
        mask, grey = opened(folder, row, "mask") > 0, opened(folder, row, "filename").mean(2)
        dark = (grey > 10) & (grey < (np.median(grey[mask]) + grey.max()) / 2)
        assert (mask & dark).sum() / (mask | dark).sum() > 0.85
        assert 2 * np.sqrt(mask.sum() / np.pi) * float(row["mm_per_pixel"]) == pytest.approx(diameter, abs=0.3)
        assert float(row["clin_size_long_diam_mm"]) == pytest.approx(diameter, abs=0.5)
        assert float(row["tbp_lv_deltaL"]) < -10 and row["mask_by"] == "model"
    return rows


def test_a_photographs_crops_are_its_own_pixels(tmp_path):
    Image.fromarray(image := samples.skin_image(2000, SPOTS_MM * 20)).save(tmp_path / "a.png")
    boxes = [(k, *(20 * (spot[:2] - spot[2] / 2)), *(20 * (spot[:2] + spot[2] / 2))) for k, spot in enumerate(SPOTS_MM)]
    given = listed(tmp_path / "a.csv", [("id", "x_min", "y_min", "x_max", "y_max"), *boxes])
    assert not cli.main(["detect", str(tmp_path / "a.png"), given, "--mm_per_pixel=0.05", f"--out={tmp_path}"])
    rows = assert_masks_cover_the_spots(tmp_path / "a")
    assert opened(tmp_path / "a", rows[0], "filename").shape == (300, 250, 3)
    assert np.abs(opened(tmp_path / "a", rows[1], "filename") - image[1050:1350, 850:1150].astype(int)).mean() < 2
    assert [(row["lesion_id"], row["patient_id"], row["image_type"]) for row in rows[:1]] == [("a_0", "", "")]
    coco = COCO(str(tmp_path / "a/lesions.coco.json"))
    for note, (x, y, diameter) in zip(coco.anns.values(), SPOTS_MM * 20, strict=True):
        assert note["area"] == pytest.approx(np.pi * diameter**2 / 4, rel=0.1) and note["attributes"]["outlined"]
        assert np.argwhere(coco.annToMask(note)).mean(0) + 0.5 == pytest.approx([y, x], abs=1)


def write_seamed_scan(path):
    """In metres, with the halves of its texture changed over."""
    flat = samples.plane(11, SIZE_MM)
    uv = flat.vertices[flat.faces, :2] / SIZE_MM
    uv[..., 0] += np.where(flat.centres[:, :1] < SIZE_MM / 2, 0.5, -0.5)
    Image.fromarray(np.roll(samples.skin_image(1000, SPOTS_MM * 10), 500, 1)).save(texture := path.with_suffix(".png"))
    materials = {"face_materials": np.zeros(len(uv), int), "materials": (Material("", texture),)}
    write_scan(path, Scan(flat.moved(flat.vertices / 1000), uv=uv, **materials))
    points = [(k, x / 1000, y / 1000, 0) for k, (x, y, _) in enumerate(SPOTS_MM)]
    return listed(path.with_suffix(".csv"), [("id", "x", "y", "z"), *points])


def test_a_scans_crops_are_whole_across_a_seam_and_its_outlines_stop_there(tmp_path):
    given = write_seamed_scan(tmp_path / "a.obj")
    assert not cli.main(["detect", str(tmp_path / "a.obj"), given, "--units=m", f"--out={tmp_path / 'out'}"])
    rows = assert_masks_cover_the_spots(folder := tmp_path / "out/a")
    assert all(float(row["mm_per_pixel"]) <= 0.05 and row["image_type"] == "TBP tile: close-up" for row in rows)
    assert [Path(row["mask"]).parent.name for row in samples.rows(folder / "lesions.csv")] == ["masks"] * 3
    areas = [note["area"] for note in COCO(str(folder / "lesions.coco.json")).anns.values()]
    assert areas == pytest.approx(np.pi * (10 * SPOTS_MM[:, 2]) ** 2 / 4 * [1, 0.5, 1], rel=0.15)
