"""Close-ups of one mole, and scales that carry over."""

import cv2
import numpy as np
import pytest

from skin3d_tf.follow import follow
from skin3d_tf.lesions.lesion import Lesion
from skin3d_tf.lesions.measure import measure_in_photograph
from skin3d_tf.results.ranking import state_of
from skin3d_tf.results.track import track_files
from skin3d_tf.series.by_hand import align_by_points
from skin3d_tf.series.close_up_change import NO_SCALE, close_up_change
from skin3d_tf.series.correct import correct, mark_of
from skin3d_tf.series.corrections import Edit
from skin3d_tf.tracking import link
from skin3d_tf.tracking.appearance.change import Change
from skin3d_tf.tracking.appearance.obstacles import UNDER_HAIR
from skin3d_tf.tracking.appearance.verdict import MAY_HAVE_GROWN
from skin3d_tf.tracking.placing import CloseUp
from skin3d_tf.tracking.register.warp import Warp
from skin3d_tf.tracks import list_tracks
from skin3d_tf.visit import Source
from tests import freckles
from tests.freckles import BROWN, MOLES, PIXEL_MM, boxes, photograph, pixels, plain_skin, skin, view
from tests.samples import SKIN
from tf_meshcnn.app.errors import InputError

MIDDLE = (130, 130)


def close_up(path, seed, growth, camera):
    """An egg-shaped mole, on skin that is another in each picture. Returns the path and the mole's box."""
    image = plain_skin({}, seed)
    for offset_mm, radius_mm in ((-0.8, 2.6), (1.8, 1.6)):
        at = np.rint(16 * (np.add(MIDDLE, [growth * offset_mm, 0]) / PIXEL_MM - 0.5)).astype(int).tolist()
        cv2.circle(image, at, round(16 * growth * radius_mm / PIXEL_MM), (SKIN * (1 - BROWN)).tolist(), -1, shift=4)
    return photograph(path, image, camera, seed=seed), boxes(camera, {MIDDLE: 6 * growth})


@pytest.mark.parametrize("scaled", [True, False])
def test_close_ups_are_aligned_on_their_mole_and_need_a_scale_to_show_growth(tmp_path, monkeypatch, scaled):
    takes = [(1.0, 0.0, 5.0), (1.0, 2.0, 7.0), (1.4, -1.0, 6.0)]  # growth, turn and zoom
    made = [close_up(tmp_path / f"{k}.jpg", k, own[0], view(*own[1:], (2, -1))) for k, own in enumerate(takes)]
    freckles.detect_as(monkeypatch, *zip(*made))
    scales = [PIXEL_MM / zoom if scaled else None for *_, zoom in takes]
    ((first, same, grown),) = list_tracks(
        follow([Source(path, mm_per_pixel=mm) for (path, _), mm in zip(made, scales)])
    )
    turn = np.linalg.pinv(first.axes[:, :2]) @ same.axes[:, :2]
    assert np.arctan2(turn[0, 1], turn[0, 0]) == pytest.approx(2.0, abs=0.15)
    if scaled:
        assert same.change.ratio == pytest.approx(1, abs=0.04) and not same.change.kinds
        assert same.assumed and state_of([first, same]) == "uncertain"
        assert grown.change.ratio == pytest.approx(1.4, abs=0.08) and "grew" in grown.change.kinds
    else:
        assert same.not_compared == grown.not_compared == NO_SCALE and state_of([first, same, grown]) == "not compared"


def test_growth_shows_across_a_close_up_without_a_scale_and_one_without_the_mole(tmp_path, monkeypatch):
    takes = [(1.0, 6.0), (1.2, 7.0), (0.01, 6.0), (1.4, 5.0)]  # growth and zoom
    paths, found = zip(
        *(close_up(tmp_path / f"{k}.jpg", k, size, view(0, zoom)) for k, (size, zoom) in enumerate(takes))
    )
    freckles.detect_as(monkeypatch, paths, [*found[:2], [], found[3]])
    scales = [None if k == 1 else PIXEL_MM / zoom for k, (_, zoom) in enumerate(takes)]
    (track,) = list_tracks(follow([Source(path, mm_per_pixel=mm) for path, mm in zip(paths, scales)]))
    assert [seen.status for seen in track] == ["baseline", "matched", "unseen", "matched"]
    assert "grew" in track[3].change.kinds and track[3].since_first.ratio == pytest.approx(1.4, abs=0.06)
    widths = [np.ptp(track[k].crop.outline, axis=0).max() for k in (0, 3)]
    assert widths[1] / widths[0] == pytest.approx(1.4, abs=0.08)


def test_a_narrow_branched_lesion_shows_its_turn_as_it_grows(tmp_path, monkeypatch):
    cameras = view(0, 6), view(2.2, 7.5)
    image = plain_skin({})
    for end in ((538, 524), (506, 510), (514, 530)):
        cv2.line(image, (520, 520), end, (SKIN * (1 - BROWN)).tolist(), 5)
    image = [np.where(image < 0.8 * np.array(SKIN), image, plain_skin({}, k + 1)) for k in range(2)]
    paths = [photograph(tmp_path / f"{k}.jpg", image[k], cameras[k], seed=k) for k in range(2)]
    freckles.detect_as(monkeypatch, paths, [boxes(camera, {MIDDLE: 7}) for camera in cameras])
    ((first, later),) = list_tracks(follow([Source(path, mm_per_pixel=PIXEL_MM / 6) for path in paths]))
    turn = np.linalg.pinv(first.axes[:, :2]) @ later.axes[:, :2]
    assert np.arctan2(turn[0, 1], turn[0, 0]) == pytest.approx(2.2, abs=0.1)
    assert "grew" in later.change.kinds and later.change.ratio == pytest.approx(1.25, abs=0.06)


def test_a_close_ups_outline_takes_in_a_paler_lobe():
    image = np.full((400, 400, 3), SKIN, "f4")
    cv2.ellipse(image, (250, 200), (50, 22), 0, 0, 360, (SKIN * (1 - 0.5 * BROWN)).tolist(), -1)
    cv2.circle(image, (160, 200), 60, (45, 30, 30), -1)
    image = cv2.GaussianBlur(image, (0, 0), 1.5).astype(np.uint8)
    measured = measure_in_photograph(Lesion("1", "detector", box=[80, 120, 320, 280]), image, 0.06, 20)
    assert measured.measures["longest_mm"] == pytest.approx(12, abs=0.4)


def test_a_close_up_joins_its_lesion_in_the_overview_by_its_skin_or_by_hand(tmp_path, monkeypatch):
    near = view(0.7, 4, (-20, 0))
    overviews = [photograph(tmp_path / f"{k}.jpg", plain_skin(), view(0.1 * k), seed=k) for k in range(2)]
    shown = photograph(tmp_path / "near.jpg", plain_skin(), near, seed=2)
    unknown, box = close_up(tmp_path / "unknown.jpg", 3, 0.6, view(0, 6))
    listed = [boxes(view(), MOLES), boxes(view(0.1), MOLES), boxes(near, MOLES), box]
    freckles.detect_as(monkeypatch, [*overviews, shown, unknown], listed)
    series = follow([Source(overviews[0]), [Source(path) for path in (overviews[1], shown, unknown)]])
    assert sorted((series.history.members >= 0).sum(0)) == [1, *[2] * (len(MOLES) - 1), 3]
    assert series.history.track_of(2, 0) == series.history.track_of(0, list(MOLES).index((110, 130)))

    correct(series, [Edit("join", mark_of(series, 3, 0), mark_of(series, 1, 0))])
    assert [state_of(track) for track in list_tracks(series)] == ["stable"] * len(MOLES)


def test_two_portraits_with_a_large_mark_in_the_middle_are_no_close_ups(tmp_path, monkeypatch):
    far = view(0, 0.45)
    paths = [photograph(tmp_path / f"{k}.jpg", plain_skin({MIDDLE: 50}, k), far, seed=k) for k in range(2)]
    freckles.detect_as(monkeypatch, paths, [boxes(far, {MIDDLE: 50})] * 2)
    with pytest.raises(InputError, match="shares no skin"):
        follow([Source(path) for path in paths])


def test_two_joins_align_photographs_that_nothing_else_could(tmp_path, monkeypatch):
    moles = dict.fromkeys([(100, 100), (150, 105), (125, 160), (122, 118), (135, 135)], 4.0)
    cameras = view(), view(1.0, 1.2)
    paths = [photograph(tmp_path / f"{k}.jpg", plain_skin(moles, k), cameras[k], seed=k) for k in range(2)]
    freckles.detect_as(monkeypatch, paths, [boxes(camera, moles) for camera in cameras])
    series = follow([Source(path) for path in paths], same_person=True)
    assert len(series.history) == 2 * len(moles)
    correct(series, [Edit("join", mark_of(series, 1, k), mark_of(series, 0, k)) for k in (0, 2)])
    tracks = list_tracks(series)
    assert [(before.lesion.id, after.lesion.id) for before, after in tracks] == [(k, k) for k in "12345"]
    assert [after.change.ratio for _, after in tracks] == pytest.approx([1] * len(moles), abs=0.05)


def test_a_scale_carries_over_to_a_photograph_of_the_same_skin(tmp_path, monkeypatch):
    cameras = view(), view(0.5, 1.3, (10, 5))
    paths = [photograph(tmp_path / f"{k}.jpg", skin(), camera, seed=k) for k, camera in enumerate(cameras)]
    freckles.detect_as(monkeypatch, paths, [boxes(camera, MOLES) for camera in cameras])
    series = follow([Source(paths[0], mm_per_pixel=PIXEL_MM), Source(paths[1])])
    assert series.visits[1].mm_per_unit == pytest.approx(PIXEL_MM / 1.3, rel=0.01)
    assert [after.diameter_mm for _, after in list_tracks(series)] == pytest.approx([4] * len(MOLES), abs=0.25)


def test_growth_shows_between_close_ups_whose_grain_spreads_with_the_mole(tmp_path, monkeypatch):
    """The ties lie under a millimetre apart, and those on the mole would take its growth for a zoom."""
    cameras, sizes_mm = (view(0, 6), view(0.5, 5)), (6.0, 8.4)
    pattern = plain_skin({}, 1, SKIN * (1 - BROWN))
    paths = []
    for k, (camera, size_mm) in enumerate(zip(cameras, sizes_mm)):
        grown = cv2.warpAffine(pattern, cv2.getRotationMatrix2D((520, 520), 0, size_mm / 6), pattern.shape[:2])
        mole = cv2.circle(np.zeros(pattern.shape, np.uint8), (520, 520), round(size_mm / 2 / PIXEL_MM), (1, 1, 1), -1)
        paths.append(photograph(tmp_path / f"{k}.jpg", np.where(mole, grown, plain_skin({})), camera, seed=k))
    freckles.detect_as(monkeypatch, paths, [boxes(own, {MIDDLE: size}) for own, size in zip(cameras, sizes_mm)])
    ((_, later),) = list_tracks(follow([Source(path, mm_per_pixel=PIXEL_MM / z) for path, z in zip(paths, (6, 5))]))
    assert not later.assumed and "grew" in later.change.kinds
    assert later.change.ratio == pytest.approx(1.4, abs=0.08)


def folders_of_close_ups(folder, monkeypatch, growths):
    """`growths` has each file's mole. Returns the visits."""
    made = []
    for seed, (name, growth) in enumerate(growths.items()):
        (folder / name).parent.mkdir(exist_ok=True)
        made.append(close_up(folder / name, seed, growth, view(0.4 * seed, 6)))
    freckles.detect_as(monkeypatch, *zip(*made))
    return [Source(folder / visit, mm_per_pixel=PIXEL_MM / 6) for visit in ("1", "2")]


def test_close_ups_of_one_name_are_assumed_to_show_one_mole(tmp_path, monkeypatch):
    growths = {"1/arm.jpg": 1.0, "1/leg.jpg": 1.0, "2/ARM.jpg": 1.0, "2/leg.jpg": 1.4}
    arm, leg = list_tracks(follow(folders_of_close_ups(tmp_path, monkeypatch, growths)))
    assert [seen.capture for seen in arm] == [0, 2] and arm[1].assumed and state_of(arm) == "uncertain"
    assert state_of(leg) == "changed" and leg[1].change.ratio == pytest.approx(1.4, abs=0.08)


def test_close_ups_that_a_camera_named_are_compared_once_they_are_pinned(tmp_path, monkeypatch):
    growths = {"1/IMG_0001.jpg": 1.0, "1/IMG_0002.jpg": 1.0, "2/IMG_0001.jpg": 1.4, "2/IMG_0002.jpg": 1.0}
    visits = folders_of_close_ups(tmp_path, monkeypatch, growths)
    with pytest.raises(InputError, match="shares no skin"):
        follow(visits)
    header = "scan,id,earlier_scan,earlier_id,picture,earlier_picture\n"
    (pins := tmp_path / "mine.csv").write_text(header + "1,1,0,1,IMG_0001.jpg,1/IMG_0002.jpg\n")
    tracks = track_files(visits, tmp_path / "out", pins=pins, same_person=True)
    (joined,) = [track for track in tracks if all(seen.lesion for seen in track)]
    assert [seen.capture for seen in joined] == [1, 2] and "grew" in joined[1].change.kinds
    assert (tmp_path / "out/pins.csv").read_text() == header + "1,1,0,1,2/IMG_0001.jpg,1/IMG_0002.jpg\n"

    pins.write_text("scan,id,earlier_id\n1,1,1\n")
    with pytest.raises(InputError, match="its picture must name one file of scan 1"):
        track_files(visits, tmp_path / "out", pins=pins)


@pytest.mark.parametrize("seed", [0, 5])
def test_freckles_place_a_close_up_in_its_own_overview_alone(tmp_path, monkeypatch, seed):
    far, near = view(0, 0.8), view(2.0, 4.5, (-18, 2), lean=0.002)
    paths = (
        photograph(tmp_path / "far.jpg", skin(), far),
        photograph(tmp_path / "near.jpg", skin(seed=seed), near, seed=1),
    )
    freckles.detect_as(monkeypatch, paths, [boxes(far, MOLES), boxes(near, MOLES)])
    series = follow([[Source(paths[0]), Source(paths[1], mm_per_pixel=PIXEL_MM / 4.5)]])
    overview, close = (series.side_of(visit) for visit in series.visits)
    warp = CloseUp(close, 0).place_in(overview)
    if seed:
        assert not warp and len(series.history) == len(MOLES) + 1
    else:
        place = warp.carry(close.sites).points[0, :2] / series.visits[0].mm_per_unit
        assert place == pytest.approx(pixels(far, [(110, 130)])[0], abs=2) and len(series.history) == len(MOLES)


def test_joined_close_ups_show_what_the_overviews_cannot_and_keep_their_notes(tmp_path, monkeypatch):
    overviews = [photograph(tmp_path / f"{k}.jpg", skin(), view(0.1 * k), seed=k) for k in range(2)]
    near, found = zip(*(close_up(tmp_path / f"near{k}.jpg", k, size, view(k, 6)) for k, size in enumerate((0.6, 0.8))))
    freckles.detect_as(monkeypatch, [*overviews, *near], [boxes(view(), MOLES), boxes(view(0.1), MOLES), *found])
    series = follow([[Source(far), Source(own, mm_per_pixel=PIXEL_MM / 6)] for far, own in zip(overviews, near)])
    correct(series, [Edit("note", mark_of(series, 1, 0), text="itches")])
    correct(series, [Edit("join", mark_of(series, 1, 0), mark_of(series, 0, 0))])
    assert [(seen.capture, seen.note) for seen in list_tracks(series)[0]] == [(0, "itches"), (2, "")]

    correct(series, [Edit("join", mark_of(series, 3, 0), mark_of(series, 2, 0))])
    track = list_tracks(series)[0]
    assert [(seen.capture, seen.note) for seen in track] == [(1, "itches"), (3, "")] and state_of(track) == "changed"
    assert track[1].change.ratio == pytest.approx(0.8 / 0.6, abs=0.08)


def test_a_lesion_is_compared_in_a_sharp_view_that_shows_all_of_it(tmp_path, monkeypatch):
    cameras = view(), view(0.2), view(0, 1.3), view(0, 2, (-17.5, 0))  # the last has a mole on its edge
    moles = MOLES | {(167, 105): 4.0}
    blurs_px = 0.7, 0.7, 4.0, 0.7
    paths = [
        photograph(tmp_path / f"{k}.jpg", skin(moles), *own, seed=k) for k, own in enumerate(zip(cameras, blurs_px))
    ]
    listed = [boxes(camera, moles) for camera in cameras]
    listed[3].append([862, 226, 900, 274])
    freckles.detect_as(monkeypatch, paths, listed)
    tracks = list_tracks(follow([Source(paths[0]), [Source(path) for path in paths[1:]]]))
    assert {track[1].capture for track in tracks} == {1, 3}
    assert [state_of(track) for track in tracks] == ["stable"] * len(moles)


@pytest.mark.parametrize(
    ("contrast", "growth", "on_skin", "expected"),
    [
        (12, 1.3, Change(reason=UNDER_HAIR), (None, (), MAY_HAVE_GROWN)),
        (12, 1.6, Change(reason=UNDER_HAIR), (None, ("grew",), "")),
        (12, 1.0, Change(reason=UNDER_HAIR), (None, (), UNDER_HAIR)),
        (30, 1.3, Change(reason=UNDER_HAIR), (1.3, ("grew",), "")),
        (12, 1.3, Change(ratio=1.25, kinds=("grew",)), (1.3, ("grew",), "")),
    ],
)
def test_a_faint_outline_that_the_pictures_cannot_check_gives_no_figure(contrast, growth, on_skin, expected):
    before, after = (
        Lesion("1", "detector", measures={"diameter_mm": mm, "longest_mm": mm, "contrast": contrast, "texel_mm": 0.05})
        for mm in (6, 6 * growth)
    )
    change = close_up_change(before, after, on_skin)
    assert (change.ratio, change.kinds, change.reason) == expected


def test_a_lone_close_up_follows_its_lesion_from_an_earlier_overview(tmp_path, monkeypatch):
    far, near = view(0, 0.8), view(2.0, 5.5, (-19, 1))
    grown = MOLES | {(110, 130): 5.4}
    paths = photograph(tmp_path / "far.jpg", skin(), far), photograph(tmp_path / "near.jpg", skin(grown), near, seed=1)
    freckles.detect_as(monkeypatch, paths, [boxes(far, MOLES), boxes(near, grown)])
    monkeypatch.setattr(link, "_anchors", lambda _: Warp.empty())  # as where too few freckles and no grain are shared
    tracks = list_tracks(follow([Source(path, mm_per_pixel=PIXEL_MM / zoom) for path, zoom in zip(paths, (0.8, 5.5))]))
    assert [state_of(track) for track in tracks] == ["changed" if own == (110, 130) else "unseen" for own in MOLES]


def test_overviews_compare_the_neighbours_that_two_close_ups_show_only_in_passing(tmp_path, monkeypatch):
    moles = MOLES | {(120, 136): 3.0}
    cameras = view(0, 0.8), view(0.3, 5, (-20, 0)), view(0.1, 0.8), view(2.0, 5, (-20, 0))
    paths = [photograph(tmp_path / f"{k}.jpg", skin(moles), camera, seed=k) for k, camera in enumerate(cameras)]
    freckles.detect_as(monkeypatch, paths, [boxes(camera, moles) for camera in cameras])
    sources = [Source(path, mm_per_pixel=PIXEL_MM / zoom) for path, zoom in zip(paths, (0.8, 5) * 2)]
    series = follow([sources[:2], sources[2:]])
    series.overlaps = {pair: warp for pair, warp in series.overlaps.items() if pair in ((0, 1), (0, 2), (2, 3))}
    tracks = list_tracks(series)
    assert [state_of(track) for track in tracks] == ["stable"] * len(moles)
    assert [seen.capture for seen in tracks[list(moles).index((110, 130))]] == [1, 3]
    assert [seen.capture for seen in tracks[-1]] == [0, 2]


def test_close_ups_that_a_person_turned_keep_that_turn_and_their_own_scales(tmp_path, monkeypatch):
    growths = {"1/IMG_0001.jpg": 1.0, "1/IMG_0002.jpg": 1.0, "2/IMG_0001.jpg": 1.4}
    series = follow(folders_of_close_ups(tmp_path, monkeypatch, growths), same_person=True)
    places = [(120, 130), (140, 130)]
    points = np.array([pixels(view(0, 6), places), pixels(view(1.0, 6 * 1.2), places)])  # clicked a fifth too far apart
    align_by_points(series, (0, 2), np.dstack([points, np.zeros((2, 2))]))
    series.history.drop_empty()
    first, later = list_tracks(series)[0]
    turn = np.linalg.pinv(first.axes[:, :2]) @ later.axes[:, :2]
    assert np.arctan2(turn[0, 1], turn[0, 0]) == pytest.approx(1.0, abs=0.01)
    assert "grew" in later.change.kinds and later.change.ratio == pytest.approx(1.4, abs=0.08)
