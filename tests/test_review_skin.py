"""An edit of lesions does what was meant and no more, says what else it changed, and is never lost in silence."""

import json
import re
import shutil
import subprocess
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from skin3d_tf import cli
from skin3d_tf.results.editor import SkinEditor
from skin3d_tf.series.corrections import Corrections, Edit, Mark
from tests import freckles, samples
from tests.browsing import click, opened, run, save, served, settle
from tests.freckles import MOLES, photograph, pixels, skin
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.store.record import Record

NEW, GONE, FIRST, SECOND, THIRD, *_ = MOLES
SPOT = (FIRST[0] + 5, FIRST[1] + 3)  # plain skin, next to a lesion
CAMERAS = [freckles.view(), freckles.view(0.3, 0.95)]

# The numbers that the overviews draw.
NUMBERED = """() => {
  const numbers = [];
  CanvasRenderingContext2D.prototype.fillText = (text) => /^\\d+$/.test(text) && numbers.push(text);
  overviews(state.lesions);
  return numbers;
}"""


@pytest.fixture(scope="module")
def tracked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tracked")
    moles = [{place: 4 for place in MOLES if place != absent} for absent in (NEW, GONE)]
    paths = [photograph(folder / f"{k}.jpg", skin(moles[k]), CAMERAS[k], seed=k) for k in range(2)]
    with pytest.MonkeyPatch.context() as patch:
        freckles.detect_as(patch, paths, list(map(freckles.boxes, CAMERAS, moles)))
        flags = "--dates=2025-03-04,2026-03-10", f"--mm_per_pixel={freckles.PIXEL_MM},{freckles.PIXEL_MM / 0.95}"
        run(cli, "track", *paths, *flags, f"--out={folder / 'out'}")
        yield folder / "out"


@pytest.fixture
def out(tracked, tmp_path):
    return shutil.copytree(tracked, tmp_path / "out")


class Sitting:
    """Edits as the page makes them, without a browser."""

    def __init__(self, folder):
        self.editor = SkinEditor(folder)
        self.edits = list(self.editor.saved)
        self.state = self.editor.shown(self.edits)
        self.identities = self.editor.after([]).identities

    def mark(self, place, visit):
        return {"scan": self.identities[visit], "point": [*pixels(CAMERAS[visit], [place])[0], 0]}

    def edit(self, kind, place=None, visit=1, **more):
        edits = [*self.edits, {"kind": kind, "at": place and self.mark(place, visit), **more}]
        self.state, self.edits = self.editor.shown(edits), edits
        return self.state["said"]

    def confirm(self, place):
        return self.edit("confirm", place, earlier=[self.mark(place, 0)], as_of=self.identities[-1])

    def draw(self, place, visit, diameter_mm):
        turns = np.linspace(0, 2 * np.pi, 40, endpoint=False)
        ring = place + diameter_mm / 2 * np.c_[np.cos(turns), np.sin(turns)]
        return self.edit("outline", place, visit, outline=[self.mark(point, visit)["point"] for point in ring])

    def undo(self):
        self.edits.pop()
        self.state = self.editor.shown(self.edits)

    def save(self):
        self.editor.write(self.editor.after(self.edits))

    def lesion(self, place, visit=1):
        label = self.editor.after(self.edits).label_at(Mark(**self.mark(place, visit)))
        return next((lesion for lesion in self.state["lesions"] if lesion["label"] == label), None)


def test_a_join_to_an_unlisted_spot_leaves_its_neighbour_alone(out):
    sitting = Sitting(out)
    neighbour = sitting.lesion(FIRST)
    gone = sitting.lesion(GONE, 0)["label"]
    said = sitting.edit("join", SPOT, other=sitting.mark(GONE, 0), adds=True)
    assert sitting.lesion(SPOT)["label"] == gone and f"Lesion {gone} was vanished" in said
    assert (sitting.lesion(FIRST)["label"], sitting.lesion(FIRST)["state"]) == (neighbour["label"], "stable")


def test_a_lesion_that_loses_its_partner_to_a_join_is_uncertain_and_named(out):
    sitting = Sitting(out)
    sitting.confirm(FIRST)
    label = sitting.lesion(FIRST)["label"]
    said = sitting.edit("join", FIRST, other=sitting.mark(GONE, 0))
    left = sitting.lesion(FIRST, 0)
    assert (left["state"], left["confidence"], left["checked"]) == ("uncertain", 0.5, False)
    assert f"Lesion {label} was stable and is now uncertain, and is no longer confirmed" in said


def test_undo_leaves_nothing_behind(out):
    sitting = Sitting(out)
    found = sitting.lesion(FIRST)
    for kind in ("confirm", "excised", "note"):
        sitting.edit(kind, FIRST, text="itches" * (kind == "note"))
        assert sitting.lesion(FIRST) != found
        sitting.undo()
        sitting.edit("note", SECOND, text=kind)  # a new draft, made from the one before the undone edit
        assert sitting.lesion(FIRST) == found


def test_parting_ends_a_confirmation_and_an_absence_can_be_confirmed(out):
    sitting = Sitting(out)
    sitting.confirm(FIRST)
    assert "no longer confirmed" in sitting.edit("part", FIRST)
    assert all(sitting.lesion(FIRST, visit)["needs_look"] for visit in (0, 1))
    sitting.edit("confirm", GONE, 0, as_of=sitting.identities[-1])
    assert sitting.lesion(GONE, 0)["checked"] and not sitting.lesion(GONE, 0)["needs_look"]
    sitting.edit("unconfirm", GONE, 0)
    assert sitting.lesion(GONE, 0)["needs_look"]


def test_drawn_outlines_give_the_sizes_and_the_growth(out):
    sitting = Sitting(out)
    assert "now 6.0 mm" in (said := sitting.draw(FIRST, 1, 6)) and "still judged from the pictures" in said
    assert "was stable and is now changed" in sitting.draw(FIRST, 0, 4)
    assert sitting.lesion(FIRST)["ratio"] == pytest.approx(1.5, abs=0.02)
    sitting.save()
    (row,) = (row for row in samples.rows(out / "tracks.csv") if row["change"])
    assert (row["change"], float(row["diameter_mm"])) == ("grew", pytest.approx(6, abs=0.03))
    for corners, cause in [
        ([(-3, -3), (3, 3), (3, -2), (-3, 4)], "crosses itself"),
        ([(0, 0), (1, 0), (2, 0)], "enclose nothing"),
        ([(10, 10), (14, 10), (12, 14)], "does not go round"),
    ]:
        with pytest.raises(InputError, match=cause):
            sitting.edit("outline", FIRST, outline=[sitting.mark(np.add(FIRST, one), 1)["point"] for one in corners])


def test_going_back_to_what_was_found_keeps_notes_and_other_lesions(out):
    sitting = Sitting(out)
    found = sitting.state["summary"]
    sitting.edit("note", FIRST, text="itches")
    sitting.edit("part", FIRST)
    sitting.edit("remove", SECOND)
    sitting.edit("part", THIRD)
    sitting.edit("as found", FIRST)
    assert [sitting.lesion(place)["state"] for place in (FIRST, THIRD)] == ["stable", "new"]
    with pytest.raises(InputError, match="nothing to take back"):
        sitting.edit("as found", FIRST)
    assert len(sitting.state["removed"]) == 1 and not sitting.lesion(SECOND)
    sitting.edit("all as found")
    sitting.save()
    assert sitting.state["summary"] == found
    assert [(edit.kind, edit.text) for edit in Corrections.read(out).edits] == [("note", "itches")]


def test_an_edit_that_takes_a_note_or_an_excision_with_it_says_so(out):
    sitting = Sitting(out)
    sitting.edit("join", SPOT, other=sitting.mark(GONE, 0), adds=True)
    assert "gone" not in sitting.edit("note", SPOT, text="bleeds")
    assert "“bleeds”, is gone" in sitting.edit("as found", SPOT)
    sitting.edit("excised", SECOND)
    assert "excision is gone" in sitting.edit("remove", SECOND)


def test_a_number_that_a_draft_has_shown_is_not_given_again(out):
    sitting = Sitting(out)
    sitting.edit("part", FIRST)
    number = sitting.lesion(FIRST)["label"]
    sitting.undo()
    sitting.edit("part", SECOND)
    other = sitting.lesion(SECOND)["label"]
    sitting.save()
    later = Sitting(out)
    later.edit("part", FIRST)
    assert other != number and [later.lesion(place)["label"] for place in (FIRST, SECOND)] == [number, other]


def test_corrections_of_format_2_get_fields_of_their_own(tmp_path):
    first, second = Mark("a", (1, 2, 0)), Mark("b", (3, 4, 0))
    rows = [("add", second, None, ""), ("join", second, first, ""), ("confirm", first, None, "b")]
    edits = [{"kind": k, "at": vars(at), "other": other and vars(other), "text": text} for k, at, other, text in rows]
    (tmp_path / "corrections.json").write_text(json.dumps({"format": 2, "edits": edits, "last_pins": []}))
    migrated = Corrections.read(tmp_path)
    assert migrated.edits == (Edit("join", second, first, adds=True), Edit("confirm", first, as_of="b"))
    migrated.write(tmp_path)
    assert Corrections.read(tmp_path) == migrated


def test_a_reviewers_name_does_not_stand_over_a_later_visit(out, tracked):
    sitting = Sitting(out)
    sitting.edit("patient", text="P-17")
    sitting.edit("reviewer", text="R-2")
    sitting.save()
    paths = [tracked.parent / "0.jpg", tracked.parent / "1.jpg"]
    run(cli, "track", *paths, f"--out={out}")
    assert Corrections.read(out).heading.reviewer == "R-2"
    heading = Corrections.read(out).heading.over([*sitting.identities, "a further scan"])
    assert (heading.patient, heading.reviewer) == ("P-17", "")


def test_files_that_differ_from_the_page_are_named(out):
    assert not SkinEditor(out).notices()
    replace(Record.read(out), summary="12 lesions, 12 stable").write(out)
    assert "say: 12 lesions, 12 stable" in SkinEditor(out).notices()[0]


def keys(page, *names, complaint=""):
    for name in names:
        page.keyboard.press(name)
        settle(page, complaint)


def point_of(page, place, visit):
    return np.append(pixels(CAMERAS[visit], [place])[0], 0) * page.evaluate(f"scene.visits[{visit}].mm_per_unit")


def test_the_whole_job_is_done_from_the_keyboard(browser, out):
    with served(out, SkinEditor) as address, opened(browser, address) as page:
        keys(page, "n", "c", "t")
        page.keyboard.type("seen once")  # these letters are keys too
        keys(page, "Escape", "n", "e")
        assert page.inner_text("#next") == "Nothing to check"

        order = page.evaluate("state.lesions.map((lesion) => lesion.label)")
        keys(page, *["ArrowUp"] * 4)
        place = order.index(page.evaluate("chosen().label"))
        keys(page, "Delete")
        assert page.is_hidden("#lesion") and page.inner_text("#said") == f"Removed lesion {order[place]}."
        keys(page, "Delete", "ArrowDown")
        assert page.evaluate("[chosen().label, state.lesions.length]") == [order[place + 1], len(order) - 1]

        keys(page, "o", "v", "v")
        side_px = 100
        for arrows in (["Left", "Up"] * 5, ["Right"] * 10, ["Down"] * 10, ["Left"] * 10):
            for way in arrows:
                page.keyboard.press(f"Arrow{way}")
            page.keyboard.press("Space")
        side_mm = side_px * page.evaluate("panes[1].view.mmPerPx")
        page.keyboard.press("Enter")
        keys(page, "Enter")
        assert page.evaluate("chosen().measures.area_mm2") == pytest.approx(side_mm**2, rel=0.01)
        assert page.evaluate("document.activeElement === panes[1].view.canvas")

        page.focus("#legend input")
        keys(page, "Space")
        assert page.evaluate("document.activeElement.matches('#legend input:not(:checked)')")
        keys(page, "Control+s")
        assert page.inner_text("#saved") == "All saved"
    stored = Corrections.read(out).edits
    assert [edit.kind for edit in stored] == ["confirm", "note", "excised", "remove", "outline"]
    assert stored[1].text == "seen once"


def test_nothing_is_lost_doubled_or_undone_in_silence(browser, out):
    earlier = Sitting(out)
    decided = earlier.confirm(SECOND)
    earlier.save()
    with ExitStack() as server, opened(browser, server.enter_context(served(out, SkinEditor))) as page:
        keys(page, "Control+z")
        assert page.inner_text("#said").endswith(f"earlier sitting: {decided}")
        assert page.inner_text("#saved") == "All saved"
        keys(page, "Control+z")
        assert page.inner_text("#said") == f"Undone: {decided}"
        keys(page, "Control+y")

        click(page, point_of(page, GONE, 0), view="panes[0].view")
        keys(page, "j")
        click(page, point_of(page, SPOT, 1), view="panes[1].view")
        assert page.inner_text("#said").count("Lesion") == 1 and "vanished" not in page.inner_text("#summary")
        keys(page, "c", "s")
        assert page.inner_text("#verdict") == "new" and "no longer confirmed" in page.inner_text("#said")
        keys(page, *["Control+z"] * 3)
        assert page.inner_text("#saved") == "All saved"

        click(page, point_of(page, FIRST, 1), view="panes[1].view")
        page.dblclick("#confirm")
        settle(page)
        page.click("#excised", click_count=2, delay=300)  # the first has been answered before the second
        settle(page)
        assert page.evaluate("edits.current.map((edit) => edit.kind)") == ["confirm", "confirm", "excised"]
        save(page)

        keys(page, "c")
        server.close()
        page.fill("#note", "bleeds")
        keys(page, "Escape", "ArrowDown", "ArrowUp", complaint="has stopped")
        assert (page.input_value("#note"), page.inner_text("#saved")) == ("bleeds", "Unsaved changes")
        server.enter_context(served(out, SkinEditor))
        (out / "tracks.csv").write_text("saved by a spreadsheet")
        save(page)
        assert "set-aside/tracks." in page.inner_text("#notices")
    assert [(edit.kind, edit.text) for edit in Corrections.read(out).edits] == [
        ("confirm", ""),
        ("excised", ""),
        ("note", "bleeds"),
    ]


def test_the_printout_can_be_filed(browser, out, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("Poppler is not installed")
    sitting = Sitting(out)
    sitting.edit("patient", text="P-17 <b>")
    sitting.save()

    def printed(page):
        page.pdf(path=tmp_path / "file.pdf", format="A4")
        text = subprocess.check_output(["pdftotext", "-layout", tmp_path / "file.pdf", "-"], text=True)
        return text.split("\f")[:-1]

    with opened(browser, (out / "report.html").as_uri()) as page:
        page.fill("#reviewer", "R-2")
        sheets = printed(page)
        assert len(sheets) > 1
        assert all(word in sheet for sheet in sheets for word in ("P-17 <b>", "2025-03-04, 2026-03-10", "R-2"))
        first = {sitting.lesion(NEW)["label"], sitting.lesion(GONE, 0)["label"]}
        assert set(re.findall(r"Lesion (\d+)", sheets[0])) == first and "not there" in sheets[0]
        assert len(re.findall(r"\d\.\d → \d\.\d", "".join(sheets))) == len(MOLES) - 2
        numbered = page.evaluate(NUMBERED)
        assert sorted(numbered) == sorted(lesion["label"] for lesion in sitting.state["lesions"])
        page.select_option("#status", "stable")
        sheets = printed(page)
        assert all("Filtered: status stable" in sheet for sheet in sheets) and "2 need a look" in sheets[0]


def test_the_main_flow_works_in_firefox(out, tmp_path):
    script = Path(__file__).with_name("firefox.js")
    firefox = shutil.which("firefox-esr") or shutil.which("firefox")
    if not (firefox and shutil.which("xvfb-run") and (script.parents[1] / "node_modules" / "puppeteer-core").is_dir()):
        pytest.skip("Firefox, Xvfb or the packages of `npm install` are not installed")
    with served(out, SkinEditor) as address:
        shown = json.loads(subprocess.check_output(["xvfb-run", "-a", "node", script, firefox, address, tmp_path]))
    assert (shown["errors"], shown["trouble"], shown["saved"]) == ([], "", "All saved")
    assert [edit.kind for edit in Corrections.read(out).edits] == ["note", "outline", "confirm"]
    view = np.asarray(Image.open(tmp_path / "page.png").convert("RGB"), int)[150:500, 650:930]
    assert (view[..., 0] - view[..., 2] > 20).mean() > 0.8  # skin, and not the view's cool ground


def test_a_batch_is_gone_through_from_its_worklist(browser, tracked, tmp_path):
    for name in ("a", "b"):
        shutil.copytree(tracked, tmp_path / name)
    done = Sitting(tmp_path / "a")
    done.edit("confirm", NEW)
    done.save()
    with served(tmp_path, SkinEditor) as address, opened(browser, address) as page:
        assert page.locator("tbody a").all_inner_texts() == ["b", "a"]
        for key, place in (("Enter", "b, 1 of 2"), ("]", "a, 2 of 2")):
            with page.expect_navigation():
                page.keyboard.press(key)
            settle(page)
            assert place in page.inner_text("#walk")
        keys(page, "n", "c", "Control+s")
        with page.expect_navigation():
            page.keyboard.press("w")
        assert page.locator("tbody .number").all_inner_texts() == ["2", "0"]
