"""Each correction, made by real clicks, and found in the files after the command has run again."""

import json

import numpy as np
import pytest

from tests import samples
from tests.browsing import click, drag, opened, picture, pixel_of, press, run, save, served, settle
from tf_meshcnn import cli as meshcnn
from tf_meshcnn.editors import open_editor
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.scan import Scan


def shown_teeth(page):
    return {tooth["number"]: tooth for tooth in page.evaluate("state.teeth")}


def chart(page, number):
    page.locator(".chart button", has_text=str(number)).click()
    settle(page)


def test_teeth_are_corrected_by_clicks(browser, arch, tmp_path):
    """The arch lacks 36. It is stored in centimetres, far from its origin."""
    write_scan(tmp_path / "arch.ply", Scan(arch[0].moved(arch[0].vertices / 10 + [30, -20, 5])))
    command = "segment", tmp_path / "arch.ply", f"--out={tmp_path / 'out'}", "--jaw=lower"
    run(meshcnn, *command)
    folder = tmp_path / "out" / "arch"
    with served(tmp_path / "out", open_editor) as address, opened(browser, address) as page:
        found = shown_teeth(page)
        middles = {number: np.array(tooth["centre"]) for number, tooth in found.items()}

        click(page, middles[37])
        press(page, "Renumber")
        chart(page, 38)
        assert 38 in shown_teeth(page)
        press(page, "Undo")
        assert shown_teeth(page) == found
        press(page, "Redo")

        click(page, middles[31])
        press(page, "Remove")
        click(page, middles[33])
        press(page, "Confirm number")

        click(page, middles[44])
        press(page, "Merge")
        click(page, middles[45])
        assert shown_teeth(page)[44]["area_mm2"] == pytest.approx(
            found[44]["area_mm2"] + found[45]["area_mm2"], abs=0.1
        )
        press(page, "Split")
        between = (middles[44] + middles[45]) / 2
        click(page, between + np.array([3, 0, 0]), between - np.array([3, 0, 0]))
        press(page, "Apply")
        assert shown_teeth(page)[45]["doubtful"]
        assert shown_teeth(page)[45]["area_mm2"] == pytest.approx(found[45]["area_mm2"], rel=0.08)

        click(page, middles[35])
        press(page, "Remove")
        press(page, "Add by outline")
        chart(page, 75)
        margin = np.array(found[35]["curve"])  # from above the crown hides it, so the clicks are on the gum beside it
        click(page, *(middles[35] + 1.2 * (margin - middles[35]))[:: len(margin) // 9][:9])
        page.keyboard.press("Enter")
        settle(page)
        assert shown_teeth(page)[75]["area_mm2"] == pytest.approx(found[35]["area_mm2"], rel=0.15)

        chart(page, 46)
        curve = np.array(found[46]["curve"])
        buccal = curve[:, 0].argmax()
        page.uncheck("#snap")
        drag(page, pixel_of(page, curve[buccal]), pixel_of(page, curve[buccal] + [1.5, 0, 0]))
        assert shown_teeth(page)[46]["area_mm2"] > found[46]["area_mm2"] + 3
        page.check("#snap")
        press(page, "Redraw")
        click(page, *(curve.take(buccal + np.array([-20, -6, 6, 20]), axis=0, mode="wrap") + np.array([0.4, 0, 0])))
        press(page, "Apply")
        assert shown_teeth(page)[46]["area_mm2"] == pytest.approx(found[46]["area_mm2"], abs=2)
        save(page)
        corrected = shown_teeth(page)

    saved = samples.rows(folder / "teeth.csv")
    labels = json.loads((folder / "labels.json").read_bytes())
    assert {int(row["number"]): float(row["area_mm2"]) for row in saved} == {
        n: t["area_mm2"] for n, t in corrected.items()
    }
    assert (
        set(corrected) == set(found) - {37, 31, 35} | {38, 75} == {int(path.stem) for path in folder.glob("solids/*")}
    )
    assert {row["number"] for row in saved if row["corrected"] == "1"} == {"38", "33", "44", "45", "75", "46"}
    run(meshcnn, *command)
    assert json.loads((folder / "labels.json").read_bytes())["face_labels"] == labels["face_labels"]
    for before, after in zip(saved, samples.rows(folder / "teeth.csv"), strict=True):
        assert (before["number"], before["corrected"]) == (after["number"], after["corrected"])
        assert float(before["mesiodistal_mm"]) == pytest.approx(float(after["mesiodistal_mm"]), abs=0.02)


def test_an_edit_of_teeth_does_what_was_meant_and_no_more(browser, arch, tmp_path):
    write_scan(tmp_path / "arch.ply", Scan(arch[0]))
    run(meshcnn, "segment", tmp_path / "arch.ply", f"--out={tmp_path / 'out'}", "--jaw=lower")
    with served(tmp_path / "out" / "arch", open_editor) as address, opened(browser, address) as page:
        found = shown_teeth(page)
        middles = {number: np.array(tooth["centre"]) for number, tooth in found.items()}

        def marked(field):
            return {n: tooth[field] for n, tooth in shown_teeth(page).items() if tooth[field] != found[n][field]}

        click(page, middles[46])
        page.keyboard.press("r")
        chart(page, 85)
        assert page.inner_text("#said") == "Renumbered 46 to 85. This also renumbered 45 to 46. Check 46."
        assert [number for number, tooth in shown_teeth(page).items() if tooth["corrected"]] == [85]
        press(page, "Reset tooth")
        assert shown_teeth(page) == found

        click(page, middles[47])
        press(page, "Merge")
        click(page, middles[46])
        press(page, "Split")
        between = (middles[46] + middles[47]) / 2
        click(page, between + np.array([4, 0, 0]), between - np.array([4, 0, 0]))
        press(page, "Apply")
        assert marked("chosen") == {46: ["outline"], 47: ["outline"]}

        before = shown_teeth(page)[46]
        chart(page, 46)
        buccal = max(before["curve"])
        drag(page, pixel_of(page, buccal), pixel_of(page, np.add(buccal, [0.7, 0, 0])))
        assert shown_teeth(page)[46]["area_mm2"] > before["area_mm2"] + 0.5
        assert page.inner_text("#verdict") == "check number"
        press(page, "Confirm number")
        assert page.inner_text("#verdict") == "number and outline confirmed"

        press(page, "Occlusal")
        click(page, middles[41])
        press(page, "Remove")
        press(page, "Add")
        chart(page, 41)
        click(page, middles[41])
        assert shown_teeth(page)[41]["area_mm2"] == pytest.approx(found[41]["area_mm2"], rel=0.1)
        assert page.inner_text("#verdict") == "check outline"

        press(page, "Reset all")
        assert shown_teeth(page) == found
        press(page, "Front")
        drawn_on = "({ tooth, point }) => [tooth.number, toothAt(view.pick(...view.project(point)))?.number]"
        numbers = dict(page.evaluate(f"shownNumbers().map({drawn_on})"))
        assert {33, 32, 31, 41, 42, 43} <= set(numbers) and all(own == under for own, under in numbers.items())


def test_the_teeth_report_shows_the_whole_arch_and_prints(browser, teeth_demo):
    folder = teeth_demo[0] / "generated_arch"
    with opened(browser, (folder / "report.html").as_uri()) as page:
        page.add_style_tag(content=".zoom { display: none }")
        pixels = picture(page, "#view")
        rows, columns = np.nonzero(pixels[..., 0] - pixels[..., 2] > 20)  # gum and warm crowns, on a cool ground
        assert len(rows) > 0.08 * pixels[..., 0].size
        assert 5 < rows.min() < rows.max() < pixels.shape[0] - 5 and 5 < columns.min() < columns.max()
        assert not page.locator("#save").count()
        assert [text.split()[0] for text in page.locator(".chart .absent").all_inner_texts()] == ["48", "38"]

        click(page, page.evaluate("state.teeth.find((tooth) => tooth.number === 46).centre"))
        (row,) = (row for row in samples.rows(folder / "teeth.csv") if row["number"] == "46")
        assert page.inner_text("#name") == "46, lower right first molar"
        assert float(page.inner_text("#figures dd >> nth=0")[:-3]) == pytest.approx(
            float(row["mesiodistal_mm"]), abs=0.06
        )
        press(page, "Area")
        areas = [float(text.strip("~")) for text in page.locator("tbody td:nth-child(6)").all_inner_texts()]
        assert len(areas) == 14 and areas == sorted(areas)

        page.emulate_media(media="print")
        settle(page)
        assert 0.08 < (picture(page, "#view").min(2) < 235).mean() < 0.6
        assert page.get_by_text("lower left canine").is_visible()
