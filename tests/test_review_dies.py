"""Each correction, made by real clicks, and found in the files after the command has run again."""

import json

import numpy as np
import pytest

from tests.browsing import click, drag, opened, picture, pixel_of, press, run, save, served, settle
from tests.tf_meshcnn.dies import shapes
from tf_meshcnn import cli as meshcnn
from tf_meshcnn.editors import open_editor
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.scan import Scan


def test_a_finish_line_is_corrected_by_clicks(browser, tmp_path):
    write_scan(tmp_path / "die.stl", Scan(shapes.die("shoulder")))
    command = "finish-line", tmp_path / "die.stl", f"--out={tmp_path}/out"
    run(meshcnn, *command)
    folder = tmp_path / "out" / "die"
    circle = shapes.circle(count=36)

    def off_the_edge(page):
        return shapes.off_the_circle(np.array(page.evaluate("state.line")))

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
    assert meshcnn.main([*map(str, command), "--near=0,0,4"]) == 1
