"""Each correction, made by real clicks, and found in the files after the command has run again."""

import numpy as np
import pytest
from PIL import Image

from skin3d_tf import cli as skin3d
from skin3d_tf.detection.boxes import centres
from skin3d_tf.detection.sources import annotated_sources
from skin3d_tf.results.editor import SkinEditor
from tests import freckles, samples
from tests.browsing import click, opened, press, run, save, served, settle
from tests.freckles import MOLES, photograph, pixels, skin
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.scan import Material, Scan

NOTE = '=1+1 <img src=x onerror="document.title=1"></script>'


def test_lesions_are_corrected_by_clicks_and_stay_so_with_a_further_visit(browser, tmp_path, monkeypatch):
    new, gone, missed, false, parted, rejoined, *_ = MOLES
    moles = [{place: 4 for place in MOLES if place != absent} for absent in (new, gone, gone)]
    cameras = [freckles.view(), freckles.view(0.3, 0.95), freckles.view(-0.2)]
    paths = [photograph(tmp_path / f"{k}.jpg", skin(moles[k]), cameras[k], seed=k) for k in range(3)]
    listed = [freckles.boxes(camera, {p: 4 for p in own if p != missed}) for camera, own in zip(cameras, moles)]
    freckles.detect_as(monkeypatch, paths, listed)
    out = tmp_path / "out"
    run(skin3d, "track", *paths[:2], f"--out={out}")

    with served(out, SkinEditor) as address, opened(browser, address) as page:

        def click_mole(place, visit):
            point = np.append(pixels(cameras[visit], [place])[0], 0) * page.evaluate(
                f"scene.visits[{visit}].mm_per_unit"
            )
            click(page, point, view=f"panes[{visit}].view")

        assert page.inner_text("#summary") == "11 lesions, 1 new, 1 vanished, 9 stable"
        click_mole(false, 0)
        press(page, "Remove")
        press(page, "Add a lesion")
        click_mole(missed, 1)
        assert page.inner_text("#verdict") == "stable"
        page.fill("#note", NOTE)
        click_mole(parted, 1)
        press(page, "Part")
        click_mole(rejoined, 1)
        press(page, "Part")
        assert page.inner_text("#summary") == "13 lesions, 3 new, 3 vanished, 7 stable"
        press(page, "Join")
        click_mole(rejoined, 0)
        click_mole(gone, 0)
        press(page, "Excised")
        click_mole(new, 1)
        press(page, "Blink")
        first, second = (figure.bounding_box() for figure in page.locator("#portraits figure").all())
        assert first == second
        press(page, "Confirm")
        assert page.inner_text("#next") == "Next of 2 to check"
        for _ in range(2):
            page.keyboard.press("n")
            page.keyboard.press("c")
            settle(page)
        assert page.inner_text("#next") == "Nothing to check"
        save(page)

    run(skin3d, "track", *paths, f"--out={out}")
    rows = samples.rows(out / "tracks.csv")

    def track_of(place, visit):
        """Its rows, by visit."""
        near = [
            row["track"]
            for row in rows
            if row["id"] and row["scan"] == str(visit)
            if np.linalg.norm([float(row["x"]), float(row["y"])] - pixels(cameras[visit], [place])[0]) < 8
        ]
        return {int(row["scan"]): row for row in rows if row["track"] in near}

    assert not any(track_of(false, visit) for visit in range(3))
    assert [row["status"] for row in track_of(missed, 1).values()] == ["baseline", "matched", "matched"]
    assert track_of(missed, 1)[1]["note"] == f"'{NOTE}"
    assert track_of(parted, 0)[1]["status"] == "vanished" and track_of(parted, 1)[1]["status"] == "new"
    assert track_of(rejoined, 0) == track_of(rejoined, 2)
    assert track_of(gone, 0)[0]["excised"] == track_of(new, 1)[1]["confirmed"] == "1"
    with opened(browser, (out / "report.html").as_uri()) as page:
        page.select_option("#status", "with a note")
        page.click(".card")
        assert NOTE in page.inner_text("#notes") and page.title() == "Lesions over 3 visits"
        assert page.locator("#portraits figure").count() == 3


def test_a_lesion_is_added_on_a_scan_and_a_stale_tab_cannot_save(browser, tmp_path):
    """A sheet of skin in metres, as `detect` leaves it, with one lesion given."""
    sheet = samples.plane(12, freckles.SIDE_MM / 1000)
    Image.fromarray(skin().astype(np.uint8)).save(tmp_path / "skin.jpg")
    uv = sheet.vertices[sheet.faces][..., :2] / sheet.vertices.max()
    materials = (Material("skin", tmp_path / "skin.jpg"),)
    write_scan(tmp_path / "back.obj", Scan(sheet, uv=uv, materials=materials))
    (tmp_path / "given.csv").write_text("id,x,y,z\nfirst,0.07,0.08,0\n")
    command = "detect", tmp_path / "back.obj", f"--lesions={tmp_path / 'given.csv'}", f"--out={tmp_path / 'out'}"
    run(skin3d, *command)
    with served(tmp_path / "out", SkinEditor) as address, opened(browser, address) as page:
        with opened(browser, address) as other:
            for tab, point in ((page, [150, 130, 0]), (other, [110, 180, 0])):
                press(tab, "Add a lesion")
                click(tab, point, view="panes[0].view")
            save(page)
            press(other, "Save", "changed in another tab")
        page.reload()
        settle(page)
        assert page.locator(".card").count() == 2 and page.is_enabled("#undo")
    run(skin3d, *command)
    rows = samples.rows(tmp_path / "out" / "back" / "lesions.csv")
    np.testing.assert_allclose(1000 * samples.points(rows), [[70, 80, 0], [150, 130, 0]], atol=1)
    assert float(rows[1]["diameter_mm"]) == pytest.approx(4, abs=0.6)
    (source,) = annotated_sources(tmp_path / "out", None, [])  # what build-dataset trains on
    np.testing.assert_allclose(centres(source.boxes) * freckles.PIXEL_MM, [[70, 80], [150, 130]], atol=1)
