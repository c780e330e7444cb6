"""A person's decisions stay with the skin that they were about."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skin3d_tf import cli
from skin3d_tf.results.track import Run
from skin3d_tf.series.correct import correct
from skin3d_tf.series.corrections import FORMAT, KINDS, Corrections, Edit, Mark
from skin3d_tf.tracking.assignment import DUMMY
from skin3d_tf.tracks import list_tracks
from tests import freckles, samples
from tests.freckles import MOLES, boxes, photograph, pixels, skin, view
from tf_meshcnn.app.errors import InputError

CAMERAS = {"a": view(), "b": view(0.3), "c": view(-0.2, 0.9)}
FIRST, SECOND, THIRD, FAINT, *_ = MOLES  # with the ids 1, 2 and 3, in a row 50 mm apart
LISTED = {centre: size for centre, size in MOLES.items() if centre != FAINT}


@pytest.fixture(scope="module")
def photographs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photographs")
    for seed, (name, camera) in enumerate(CAMERAS.items()):
        photograph(folder / f"{name}.jpg", skin(), camera, seed=seed)
    return folder


@pytest.fixture
def track(photographs, tmp_path, monkeypatch):
    """Runs the command. Gives, by visit and mole, each row that has a lesion; or None if it failed."""
    monkeypatch.chdir(shutil.copytree(photographs, tmp_path / "work"))

    def run(names, *flags, pins="", listed=LISTED, out="out"):
        paths = [f"{name}.jpg" for name in names]
        freckles.detect_as(monkeypatch, paths, [boxes(CAMERAS[name], listed) for name in names])
        Path("pins.csv").write_text(f"scan,id,earlier_id\n{pins}")
        if cli.main(["track", *paths, f"--out={out}", *flags, *["--pins=pins.csv"] * bool(pins)]):
            return None
        return rows_of(names, out)

    return run


def rows_of(names, out="out"):
    rows = {}
    for row in (row for row in samples.rows(f"{out}/tracks.csv") if row["id"]):
        name = names[int(row["scan"])]
        place = pixels(np.linalg.inv(CAMERAS[name]), [[float(row["x"]), float(row["y"])]])[0]
        rows[name, min(MOLES, key=lambda centre: np.linalg.norm(place - centre))] = row
    return rows


def mark(identity, name, centre):
    return Mark(identity, (*pixels(CAMERAS[name], [centre])[0], 0))


def test_pins_outlive_an_inserted_visit_a_new_model_and_further_pins(track):
    def assert_pinned(rows):
        assert rows["c", FIRST]["track"] == rows["a", SECOND]["track"] and rows["c", FIRST]["confidence"] == "1"

    assert_pinned(track("ac", pins="1,1,2"))
    assert_pinned(track("ac"))
    assert_pinned(track("abc", pins="1,1,2"))  # the same table again, though scan 1 is now another
    reranked = dict(reversed(LISTED.items()))
    del reranked[FIRST]
    assert_pinned(rows := track("abc", listed=reranked))
    assert rows["c", THIRD]["id"] != "3"
    assert_pinned(
        rows := track("abc", pins=f"2,{rows['c', THIRD]['id']},")
    )  # an id of the result, with the first model
    assert rows["c", THIRD]["status"] == "new"
    assert_pinned(track("abc", "--previous=out", out="next"))
    assert len(samples.rows("next/pins.csv")) == 2


def test_a_pin_has_no_effect_on_a_scan_that_takes_its_scans_place(track):
    assert track("ac", pins="1,1,2")
    assert track("ab") is None
    rows = track("ab", "--previous=out", out="next")
    assert {row["status"] for row in rows.values()} == {"baseline", "matched"}
    assert all(rows["a", centre]["track"] == rows["b", centre]["track"] for centre in LISTED)


def test_a_lesion_of_the_second_look_can_be_pinned(track, monkeypatch):
    freckles.detect_as(monkeypatch, ["a.jpg", "b.jpg"], [boxes(CAMERAS["a"], MOLES), boxes(CAMERAS["b"], LISTED)])
    Path("mine.csv").write_text("scan,id,earlier_id\n1,12,\n")
    assert not cli.main(["track", "a.jpg", "b.jpg", "--out=out", "--pins=mine.csv"])
    assert samples.rows("out/b/lesions.csv")[-1]["found_by"] == "second look"
    assert rows_of("ab")["b", FAINT]["status"] == "new"


@pytest.mark.parametrize(
    ("pins", "cause"), [("1,1,11", "cm apart"), ("1,99,1", "no lesion '99'"), ("1,1,2\n1,3,2", "two")]
)
def test_a_pin_that_cannot_be_meant_is_refused(track, pins, cause, capsys):
    assert track("ab", pins=pins) is None and cause in capsys.readouterr().err


def test_each_kind_of_edit_reaches_the_files_and_survives_an_added_visit(track):
    track("ab")
    run = Run.read(Path("out"))
    a, b = run.identities
    run.rewrite(
        [
            Edit("add", mark(b, "b", FAINT)),
            Edit("remove", mark(a, "a", FIRST)),
            Edit("excised", mark(b, "b", SECOND)),
            Edit("note", mark(a, "a", THIRD), text="=itchy"),
            Edit("confirm", mark(b, "b", THIRD), mark(a, "a", THIRD)),
        ]
    )
    for rows in (rows_of("ab"), track("abc")):
        assert rows["a", FAINT]["track"] == rows["b", FAINT]["track"]
        assert not any(centre == FIRST for _, centre in rows) and len(samples.rows("out/b/lesions.csv")) == len(LISTED)
        assert (rows["b", SECOND]["excised"], rows["a", THIRD]["note"], rows["b", THIRD]["confirmed"]) == (
            "1",
            "'=itchy",
            "1",
        )
    assert rows["c", FAINT]["status"] == "matched"


def test_a_result_of_detect_is_corrected_alike_and_hands_that_on_to_track(track, monkeypatch):
    freckles.detect_as(monkeypatch, ["a.jpg"], [boxes(CAMERAS["a"], LISTED)])
    assert not cli.main(["detect", "a.jpg", "--out=found"])
    run = Run.read(Path("found/a"))
    (a,) = run.identities
    run.rewrite([Edit("add", mark(a, "a", FAINT)), Edit("note", mark(a, "a", FAINT), text="pale")])
    assert not cli.main(["detect", "a.jpg", "--out=found"])
    assert [row["note"] for row in samples.rows("found/a/lesions.csv") if row["found_by"] == "correction"] == ["pale"]
    assert track("ab", "--previous=found/a")["b", FAINT]["status"] == "matched"
    shutil.copyfile("b.jpg", "a.jpg")
    with pytest.raises(InputError, match="has changed"):
        run.rewrite([])


def test_any_edits_leave_each_lesion_in_one_track_and_the_last_join_holds(track):
    track("abc")
    run = Run.read(Path("out"))
    marks = st.tuples(st.integers(0, 2), st.sampled_from([FIRST, SECOND, THIRD]))

    @settings(max_examples=15)
    @given(st.lists(st.tuples(st.sampled_from(("join", "join", *KINDS)), marks, marks), min_size=1, max_size=6))
    def check(choices):
        series = run.follow()
        for kind, *ends in choices:
            at, other = (mark(run.identities[visit], "abc"[visit], centre) for visit, centre in ends)
            ring = tuple(map(tuple, at.point + np.array([[9, 0, 0], [0, 9, 0], [-9, -9, 0]])))
            if kind != "align":
                correct(series, [Edit(kind, at, other if kind == "join" else None, outline=ring)])
            elif at.scan != other.scan:
                further = tuple(mark(run.identities[visit], "abc"[visit], (130, 200)) for visit, _ in ends)
                correct(series, [Edit(kind, at, other, further=(further,))])
            members = series.history.members
            assert all(len(set(own[own != DUMMY])) == (own != DUMMY).sum() for own in members)
            if kind == "join" and ends[0][0] != ends[1][0]:
                first, second = (series.history.track_of(visit, list(MOLES).index(centre)) for visit, centre in ends)
                assert first == second
        assert all(any(seen.status for seen in own) for own in list_tracks(series))

    check()


def test_corrections_of_a_newer_format_are_refused(tmp_path):
    (tmp_path / "corrections.json").write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(InputError, match="newer than this release"):
        Corrections.read(tmp_path)


def test_a_number_is_for_life(track):
    def numbers():
        return {place: row["track"] for place, row in places.items()}

    places = track("ab")
    first = numbers()
    run = Run.read(Path("out"))
    a, b = run.identities
    run.rewrite([Edit("remove", mark(a, "a", FIRST)), Edit("add", mark(b, "b", FAINT))])
    places = track("abc")
    added = places["b", FAINT]["track"]
    assert added not in first.values() and first["a", FIRST] not in numbers().values()
    assert all(number == first[place] for place, number in numbers().items() if place in first)
    Run.read(Path("out")).rewrite([Edit("part", mark(b, "b", SECOND))])
    places = track("abc")
    assert places["a", FIRST]["track"] == first["a", FIRST] and places["a", SECOND]["track"] == first["a", SECOND]
    assert places["b", SECOND]["track"] not in {added, *first.values()}
