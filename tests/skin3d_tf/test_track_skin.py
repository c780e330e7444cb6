"""Tracking by the skin itself, on photographs and parts of a body."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from experiments.freckled import Taking, bodies
from skin3d_tf import cli
from skin3d_tf.follow import follow
from skin3d_tf.results.ranking import latest_lesion, needs_look, order_of, reason_of, state_of, tally, track_unlikeness
from skin3d_tf.series.correct import correct, mark_of
from skin3d_tf.series.corrections import Edit
from skin3d_tf.series.pins import Pin
from skin3d_tf.series.quality import remarks_on
from skin3d_tf.synthesis.drawing import blur, strands
from skin3d_tf.synthesis.stamps import drawn_stamp
from skin3d_tf.tracks import list_tracks
from skin3d_tf.visit import Source
from tests import freckles, samples
from tests.freckles import MOLES, SIDE_MM, boxes, photograph, pixels, skin, view
from tf_meshcnn.app.reading.tables import write_table
from tf_meshcnn.mesh.files import read_scan, write_scan
from tf_meshcnn.mesh.scan import Material, Scan
from tf_meshcnn.mesh.surface import Surface

NEW, GONE, GROWN, SHRUNK, DARKER, MISSED_FIRST, MISSED_LATER, *STABLE = MOLES
BEFORE = {centre: size for centre, size in MOLES.items() if centre != NEW}
AFTER = {centre: size for centre, size in MOLES.items() if centre != GONE} | {GROWN: 5.4, SHRUNK: 2.9}
RIGHT = dict.fromkeys(MOLES, ("matched", ())) | {
    NEW: ("new", ()),
    GONE: ("vanished", ()),
    GROWN: ("matched", ("grew",)),
    SHRUNK: ("matched", ("shrank",)),
    DARKER: ("matched", ("blackened",)),
}
BLACKER = {DARKER: (45, 30, 30)}


def without(moles, *centres):
    return {centre: size for centre, size in moles.items() if centre not in centres}


def tracked(folder, monkeypatch, images, cameras, listed, **later):
    """Each mole's track, by its place on the skin. `later` is how all photographs but the first are taken."""
    paths = [
        photograph(folder / f"{k}.jpg", image, camera, seed=k, **(later if k else {}))
        for k, (image, camera) in enumerate(zip(images, cameras))
    ]
    freckles.detect_as(monkeypatch, paths, [boxes(*visit) for visit in zip(cameras, listed)])
    tracks = {}
    for track in list_tracks(follow([Source(path) for path in paths])):
        visit = next(k for k, seen in enumerate(track) if seen.lesion)
        place = pixels(np.linalg.inv(cameras[visit]), [track[visit].point[:2]])[0]
        (centre,) = {centre for moles in listed for centre in moles if np.linalg.norm(place - centre) < 1}
        assert tracks.setdefault(centre, track) is track
    return tracks


@pytest.mark.parametrize(
    ("camera", "rings", "taken"),
    [
        (view(0.3, 0.9), (), {}),
        (view(2.5, 1.25, lean=0.0012), (), {"light": (0.7, 0.75, 0.85)}),
        (view(-0.2), (), {"blur_px": 3.2}),
        (view(0.1), list(MOLES), {}),
    ],
    ids=["plain", "closer-leaning-dimmer", "blurred", "pen-rings"],
)
def test_only_true_changes_are_reported_whatever_the_detector_misses(tmp_path, monkeypatch, camera, rings, taken):
    images = skin(BEFORE), skin(AFTER, rings=rings, colours=BLACKER)
    listed = without(BEFORE, MISSED_FIRST), without(AFTER, MISSED_LATER)
    tracks = tracked(tmp_path, monkeypatch, images, [view(), camera], listed, **taken)
    assert {centre: (after.status, after.change.kinds) for centre, (_, after) in tracks.items()} == RIGHT
    assert tracks[MISSED_FIRST][0].lesion.found_by == tracks[MISSED_LATER][1].lesion.found_by == "second look"
    assert tracks[GROWN][1].change.ratio == pytest.approx(1.35, abs=0.09)
    assert tracks[GROWN][1].change.diameter_mm is None and tracks[GROWN][1].crop.width_mm is None
    for centre, (_, after) in tracks.items():
        assert np.linalg.norm(after.point[:2] - pixels(camera, [centre])[0]) < 5
    areas = [np.ptp(seen.crop.outline, axis=0).prod() for seen in tracks[STABLE[0]]]
    assert areas[1] == pytest.approx(areas[0], rel=0.3)  # the crops are at one scale
    in_order = list(tracks.values())
    first = order_of(in_order, track_unlikeness(in_order))[:4]
    assert {list(tracks)[k] for k in first} == {NEW, GROWN, SHRUNK, DARKER}


def test_growth_too_slow_to_show_between_visits_adds_up(tmp_path, monkeypatch):
    lists = [MOLES | {GROWN: 4.2 * 1.05**k} for k in range(5)]
    tracks = tracked(tmp_path, monkeypatch, map(skin, lists), [view(0.2 * k) for k in range(5)], lists)
    assert tracks[GROWN][1].change.kinds == () and tracks[GROWN][4].change.kinds == ("grew",)
    assert tracks[GROWN][4].since_first.ratio == pytest.approx(1.05**4, abs=0.06)
    assert {state_of(tracks[centre]) for centre in without(MOLES, GROWN)} == {"stable"}


def test_skin_that_is_covered_or_out_of_view_is_not_judged(tmp_path, monkeypatch):
    covered = skin()
    covered[440:600, 520:680] = 235  # a dressing over (150, 130)
    cameras = [view(shift=(-60, 0)), view(shift=(60, 0)), view()]
    listed = [MOLES, without(MOLES, (150, 130)), MOLES]
    tracks = tracked(tmp_path, monkeypatch, [skin(), covered, skin()], cameras, listed)
    statuses = {centre: [seen.status for seen in track] for centre, track in tracks.items()}
    assert statuses[70, 80] == statuses[150, 130] == ["baseline", "unseen", "matched"]
    assert statuses[190, 80] == [None, "baseline", "matched"]
    assert statuses[110, 80] == ["baseline", "matched", "matched"]


def marked(track, visit, **marks):
    return [replace(seen, lesion=replace(seen.lesion, **marks)) if k == visit else seen for k, seen in enumerate(track)]


def test_a_new_mole_needs_a_look_until_it_is_confirmed_with_that_visit_in_view(tmp_path, monkeypatch):
    lists = [BEFORE, MOLES, MOLES | {GROWN: 5.4}]
    tracks = tracked(tmp_path, monkeypatch, map(skin, lists), [view(0.2 * k) for k in range(3)], lists)
    assert state_of(tracks[NEW]) == "new" and needs_look(tracks[NEW])
    assert state_of(marked(tracks[NEW], 1, confirmed=True)) == "stable"
    assert needs_look(marked(tracks[GROWN], 1, confirmed=True))
    assert not needs_look(marked(tracks[GROWN], 2, confirmed=True))
    assert not needs_look(tracks[STABLE[0]])


def test_a_mole_under_a_pen_stroke_is_counted_as_not_compared(tmp_path, monkeypatch):
    x, y = 4 * np.array(GROWN)
    crossed = cv2.line(skin(), (x - 50, y + 4), (x + 50, y + 6), (40, 35, 90), 9)
    tracks = tracked(tmp_path, monkeypatch, [skin(), crossed], [view(), view(0.3)], [MOLES, MOLES])
    assert tally(list(tracks.values())) == "12 lesions, 1 not compared, 11 stable"
    assert needs_look(tracks[GROWN]) and "lies over it" in reason_of(tracks[GROWN])


def test_hair_at_both_visits_and_a_shadow_hide_no_large_new_lesion(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    lists = BEFORE, BEFORE | {NEW: 13.0}
    images = [skin(moles) * (1 - 0.6 * strands(rng, 1040, 500, 60, 0.1)[..., None]) for moles in lists]
    images[1] *= 1 - 0.5 * blur((np.abs(np.indices((1040, 1040))[0] - 330) < 90).astype("f4"), 6)[..., None]
    tracks = tracked(tmp_path, monkeypatch, images, [view(), view(0.3)], lists)
    assert state_of(tracks.pop(NEW)) == "new"
    states = list(map(state_of, tracks.values()))
    assert set(states) <= {"stable", "not compared"} and states.count("stable") >= 9


def test_a_blurred_or_dark_picture_is_named(tmp_path, monkeypatch):
    takings = {}, {"blur_px": 4}, {"light": (0.35,) * 3}
    paths = [photograph(tmp_path / f"{k}.jpg", skin(), view(0.1 * k), **own) for k, own in enumerate(takings)]
    freckles.detect_as(monkeypatch, paths, [boxes(view(0.1 * k), MOLES) for k in range(3)])
    assert remarks_on(follow([Source(path, mm_per_pixel=0.25) for path in paths])) == [[], ["blurred"], ["dark"]]


@pytest.mark.parametrize("later", [{"moles": {GROWN: 8.0}}, {"moles": {GROWN: 4.0}, "colours": {GROWN: (2, 2, 2)}}])
def test_a_pinned_mole_that_grew_or_turned_black_is_not_stable(tmp_path, monkeypatch, later):
    images = skin({GROWN: 4.0}), skin(seed=1, **later)
    paths = [photograph(tmp_path / f"{k}.jpg", image, view(), seed=k) for k, image in enumerate(images)]
    freckles.detect_as(monkeypatch, paths, [boxes(view(), moles) for moles in ({GROWN: 4.0}, later["moles"])])
    sources = [Source(path, mm_per_pixel=0.25) for path in paths]
    (track,) = list_tracks(follow(sources, pins=[Pin(1, "1", 0, "1")], same_person=True))
    assert state_of(track) in ("changed", "not compared") and needs_look(track)


def test_an_excised_mole_that_is_there_again_has_recurred(tmp_path, monkeypatch):
    paths = [photograph(tmp_path / f"{k}.jpg", skin(), view(0.2 * k)) for k in range(2)]
    freckles.detect_as(monkeypatch, paths, [boxes(view(0.2 * k), MOLES) for k in range(2)])
    series = follow([Source(path) for path in paths])
    correct(series, [Edit("excised", mark_of(series, 0, 0))])
    (track,) = filter(needs_look, list_tracks(series))
    assert track[0].excised and track[1].change.kinds == ("recurred",)


def test_two_lesions_that_grow_together_merged(tmp_path, monkeypatch):
    before = MOLES | {GROWN: 3.5, (GROWN[0] + 4.5, GROWN[1]): 2.5}
    after = without(MOLES, GROWN) | {(GROWN[0] + 0.9, GROWN[1]): 10.0}
    paths = [photograph(tmp_path / f"{k}.jpg", skin(moles), view()) for k, moles in enumerate((before, after))]
    freckles.detect_as(monkeypatch, paths, [boxes(view(), before), boxes(view(), after)])
    tracks = list_tracks(follow([Source(path, mm_per_pixel=0.25) for path in paths]))
    assert sum("merged" in track[1].change.kinds for track in tracks) == 2
    assert sum(bool(track[1].change.kinds) for track in tracks) == 2


def test_the_ugly_duckling_leads_among_stable_lesions(tmp_path, monkeypatch):
    image = skin(colours=BLACKER)
    tracks = tracked(tmp_path, monkeypatch, [image, image], [view(), view(1)], [MOLES, MOLES])
    in_order = list(tracks.values())
    assert list(tracks)[order_of(in_order, track_unlikeness(in_order))[0]] == DARKER


def test_photographs_of_other_skin_get_a_message_and_can_be_listed_apart(tmp_path, monkeypatch, capsys):
    others = dict.fromkeys(map(tuple, np.random.default_rng(0).uniform(30, 230, (12, 2))), 4.0)
    images = skin(MOLES, 0), skin(others, 1)
    paths = [str(photograph(tmp_path / f"{k}.jpg", image, view(), seed=k)) for k, image in enumerate(images)]
    freckles.detect_as(monkeypatch, paths, [boxes(view(), MOLES), boxes(view(), others)])
    assert cli.main(["track", *paths, f"--out={tmp_path / 'out'}"]) == 1
    assert capsys.readouterr().err.startswith(f"{paths[1]}: it shares no skin")
    assert not cli.main(["track", *paths, f"--out={tmp_path / 'out'}", "--same_person"])
    rows = samples.rows(tmp_path / "out/tracks.csv")
    assert {(row["status"], row["changed"], row["z"]) for row in rows} == {("baseline", "", ""), ("unseen", "", "")}


def write_part(path, image, moles, radius_mm, scale):
    """The skin, bent around a cylinder."""

    def bent(points):
        angles = points[:, 0] / radius_mm
        return scale * np.c_[radius_mm * np.sin(angles), points[:, 1], radius_mm * np.cos(angles)]

    flat = samples.plane(60, SIDE_MM)
    Image.fromarray(image.astype(np.uint8)).save(path.with_suffix(".png"))
    uv = flat.vertices[flat.faces, :2] / SIDE_MM
    write_scan(path, Scan(flat.moved(bent(flat.vertices)), uv=uv, materials=(Material("", path.with_suffix(".png")),)))
    rows = [{"id": str(centre)} | dict(zip("xyz", at)) for centre, at in zip(moles, bent(np.array(list(moles))))]
    write_table(path.with_suffix(".csv"), ("id", "x", "y", "z"), rows)
    return Source(path, path.with_suffix(".csv"))


@pytest.mark.parametrize(("radius_mm", "scale"), [(110, 1.25), (-300, 1)], ids=["larger", "hollow"])
def test_parts_of_a_body_are_tracked_and_a_larger_scan_is_not_growth(tmp_path, radius_mm, scale):
    first = write_part(tmp_path / "a.obj", skin(BEFORE), BEFORE, 200, 1)
    second = write_part(tmp_path / "b.obj", skin(AFTER, colours=BLACKER), AFTER, radius_mm, scale)
    tracks = {
        (before.lesion or after.lesion).id: (before, after) for before, after in list_tracks(follow([first, second]))
    }
    assert {name: (after.status, after.change.kinds) for name, (_, after) in tracks.items()} == {
        str(centre): right for centre, right in RIGHT.items()
    }
    before, after = tracks[str(STABLE[0])]
    assert after.diameter_mm == pytest.approx(before.diameter_mm, abs=0.2)
    assert tracks[str(GROWN)][1].change.diameter_mm == pytest.approx(1.4, abs=0.25)


def test_a_photograph_is_tracked_against_a_scan(tmp_path, monkeypatch):
    later = Source(photograph(tmp_path / "b.jpg", skin(AFTER), view(1)))
    freckles.detect_as(monkeypatch, [later.path], [boxes(view(1), AFTER)])
    tracks = list_tracks(follow([write_part(tmp_path / "a.obj", skin(BEFORE), BEFORE, 200, 1), later]))
    assert sorted(map(state_of, tracks)) == ["changed"] * 2 + ["new"] + ["stable"] * 8 + ["vanished"]


def test_a_pale_lesion_is_judged_as_a_dark_one_is(tmp_path, monkeypatch):
    pale = dict.fromkeys((NEW, GONE, GROWN, MISSED_LATER), (240, 185, 175))
    images = skin(BEFORE, colours=pale), skin(AFTER, colours=pale | BLACKER)
    tracks = tracked(tmp_path, monkeypatch, images, [view(), view(0.4)], [BEFORE, without(AFTER, MISSED_LATER)])
    assert {centre: (after.status, after.change.kinds) for centre, (_, after) in tracks.items()} == RIGHT


def test_a_back_is_found_on_a_whole_body_and_takes_its_sites(tmp_path):
    takings = Taking(texel_mm=0.7), Taking(part=(0.05, 0.5))
    rng = np.random.default_rng(0)
    revisit = bodies(tmp_path, takings, [drawn_stamp(rng)], 12, rng)
    sources = []
    for path, on_skin, lacking in zip(revisit.paths, revisit.on_skin, ("new", "vanished")):
        mesh = read_scan(path).mesh
        points = Surface(mesh.moved(on_skin(mesh.vertices))).transfer(mesh.vertices, revisit.places_mm)
        rows = [
            {"id": f"{fate} {k}"} | dict(zip("xyz", points[k]))
            for k, fate in enumerate(revisit.fates)
            if fate != lacking
        ]
        write_table(path.with_suffix(".csv"), ("id", "x", "y", "z"), rows)
        sources.append(Source(path, path.with_suffix(".csv")))
    tracks = list_tracks(follow(sources))
    states = {"new": "new", "vanished": "vanished", "grown": "changed", "stable": "stable"}
    assert {latest_lesion(track).id: state_of(track) for track in tracks} == {
        f"{fate} {k}": states[fate] for k, fate in enumerate(revisit.fates)
    }
    assert {before.lesion.isic_site for before, _ in tracks if before.lesion} <= {"posterior torso", "lateral torso"}
