"""Each correction, made by real clicks, and found in the files after the command has run again."""

import json

import numpy as np
import pytest

from tests import samples
from tests.browsing import click, drag, opened, picture, pixel_of, press, run, save, served, settle
from tests.tf_meshcnn.dies import shapes
from tf_meshcnn import cli as meshcnn
from tf_meshcnn.editors import open_editor
from tf_meshcnn.mesh.core import join
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.scan import Scan


def test_a_finish_line_is_corrected_by_clicks(browser, tmp_path):
    write_scan(tmp_path / "die.stl", Scan(shapes.die("shoulder")))
    command = "finish-line", tmp_path / "die.stl", f"--out={tmp_path}/out"
    run(meshcnn, *command)
    folder = tmp_path / "out" / "die"
    circle = shapes.circle(count=36)

    def off_the_edge(page):
        return shapes.off_the_circle(np.array(page.evaluate("chosen().line")))

    with served(folder, open_editor) as address, opened(browser, address) as page:
        press(page, "Along the axis")
        assert (picture(page, "#view").min(2) > 120).mean() > 0.3
        page.uncheck("#snap")
        drag(page, pixel_of(page, 0.995 * circle[0]), pixel_of(page, 0.85 * circle[0]))
        assert off_the_edge(page).max() == pytest.approx(0.15 * shapes.RADIUS, abs=0.1)
        page.check("#snap")
        press(page, "Redraw a stretch")
        click(page, *(0.985 * circle[[-4, -1, 1, 4]]))
        press(page, "Apply")
        assert off_the_edge(page).max() < 0.15
        page.keyboard.press("Control+z")
        settle(page)
        press(page, "Confirm the whole line")
        save(page)

    saved = np.loadtxt(folder / "finish_line.xyz")
    assert shapes.off_the_circle(saved).max() > 0.5
    run(meshcnn, *command)
    np.testing.assert_allclose(np.loadtxt(folder / "finish_line.xyz"), saved, atol=1e-6)
    facts = json.loads((folder / "finish_line.json").read_bytes())
    assert facts["corrected"] and facts["confidence"] == 1
    run(meshcnn, *command, "--near=0,0,4")
    np.testing.assert_allclose(np.loadtxt(folder / "finish_line.xyz"), saved, atol=1e-6)
    assert meshcnn.main([*map(str, command), "--units=cm"]) == 1


def test_a_case_is_completed_by_a_click_and_no_edit_does_more_than_was_meant(browser, tmp_path):
    one = shapes.die("shoulder", step=0.3, around=80)
    roof = shapes.shifted(samples.sphere(6, 3), [0, 0, 12])
    write_scan(tmp_path / "two.stl", Scan(join([one, shapes.shifted(one, [18, 0, 0]), roof])))
    run(meshcnn, "finish-line", tmp_path / "two.stl", f"--out={tmp_path}/out", "--near=0,0,4.5")
    folder = tmp_path / "out" / "two"
    circle = shapes.circle(count=36)

    def pull(page):
        page.mouse.move(*pixel_of(page, 0.995 * circle[0]))
        page.mouse.down()
        page.mouse.move(*pixel_of(page, 0.87 * circle[0]), steps=2)
        page.mouse.up()

    with served(folder, open_editor) as address, opened(browser, address) as page:
        press(page, "Along the axis")
        found = page.evaluate("chosen()")
        pull(page)
        settle(page, "pulled the line back")
        assert page.evaluate("chosen()") == found and page.inner_text("#saved") != "Unsaved changes"

        page.uncheck("#snap")
        for points, cause in (
            ([circle[-4], 0.92 * circle[2], 0.83 * circle[0], circle[-2], circle[4]], "cross itself"),
            (circle[[0, 17]], "mm apart"),
        ):
            press(page, "Redraw a stretch")
            click(page, *0.995 * np.array(points))
            press(page, "Apply", cause)
            page.keyboard.press("Escape")
        assert page.evaluate("chosen()") == found

        pull(page)
        settle(page)
        (theirs,) = page.evaluate("chosen().chosen")
        assert theirs["length_mm"] == pytest.approx(2, abs=0.2)
        assert "count as yours" in page.inner_text("#said")
        press(page, "Back to the model's line")
        assert page.evaluate("chosen()") == found

        press(page, "Whole scan")
        press(page, "Add a preparation")
        click(page, [19, 0.5, 4.65])
        assert "Added preparation 2" in page.inner_text("#said") and page.is_visible("#bridge")
        page.keyboard.press("i")
        assert page.evaluate("view.surfaces.length") == 1
        page.keyboard.press("Delete")
        settle(page)
        assert abs(page.evaluate("view.project(chosen().top)[0] / view.width") - 0.5) < 0.1  # the keys now act on it
        page.keyboard.press("Control+z")
        settle(page)

        for key in ("n", "Delete", "ArrowDown", "9", "9", "Enter"):  # in the field, these are no commands
            page.keyboard.press(key)
        settle(page, "no FDI number")
        assert page.evaluate("[state.preparations.length, chosen().serial]") == [2, 2]
        assert page.input_value("#number") == ""
        save(page)
        page.keyboard.type("n46")
        assert page.inner_text("#saved") == "Unsaved changes"
        page.keyboard.press("Control+s")
        settle(page)
        assert page.inner_text("#saved") == "All saved"

    assert {path.parent.name for path in folder.rglob("finish_line.xyz")} == {"preparation-1", "46"}
    with opened(browser, (folder / "preparation-1" / "report.html").as_uri()) as page:
        for measure in ("convergence", "shoulder", "height", "clearance"):
            page.select_option("#show", measure)
        assert "Clearance" in page.inner_text("#legend") and page.is_visible("#bite")
