"""A visit's photographs from all around a trunk, which list no lesion twice and lose none."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from experiments import trunk
from skin3d_tf import follow
from skin3d_tf.series.history import History
from skin3d_tf.skin.scans import Photograph
from skin3d_tf.skin.skins import PhotographedSkin
from skin3d_tf.synthesis.drawing import dots, noise
from skin3d_tf.tracking.appearance.optics import OpticsField
from skin3d_tf.tracking.link import link_by_skin
from skin3d_tf.tracking.register.cameras import cameras_of
from skin3d_tf.tracking.register.picture import on_the_plane
from skin3d_tf.tracking.register.ties import Ties
from skin3d_tf.tracking.register.warp import Warp
from skin3d_tf.tracking.stages import Pair
from skin3d_tf.visit import Source
from tests import freckles
from tests.samples import SKIN

VIEWS = [trunk.View(np.radians(turn), 380, 0.5, (560, 640)) for turn in (0, 45, 65)]
MOLE_DEGREES = 62
ARM = np.s_[:260, 440:]  # in the first picture. It leaves a gap, through which the mole shows
OTHER_ARM = np.s_[380:, 440:]
STRAP = np.s_[:, 355:465]
LONE_PX = (100, 320)  # as high as the mole, on skin that no other picture shows


def pixel_of(view, degrees):
    return np.array([280 + trunk.RADIUS_MM * np.sin(np.radians(degrees) - view.turn) / view.mm_per_pixel, 320])


@pytest.fixture
def visit(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    side = trunk.SKIN_PX
    skin = (1 + 0.015 * noise(rng, side, 4) - 0.2 * dots(rng, side, side**2 // 900, 2.5)).astype("f4")
    for place in (VIEWS[1].on_skin(pixel_of(VIEWS[1], MOLE_DEGREES)), VIEWS[0].on_skin(np.array(LONE_PX))):
        cv2.circle(skin, np.rint(place / trunk.TEXEL_MM).astype(int), 7, 0.5, -1)
    images = [view.photograph((skin[..., None] * SKIN / 255).astype("f4"), rng) for view in VIEWS]
    for hidden in (ARM, OTHER_ARM, STRAP):
        images[0][hidden] = (60, 80, 140)
    paths = [tmp_path / f"{number}.png" for number in range(len(VIEWS))]
    for path, image in zip(paths, images):
        Image.fromarray(image).save(path)
    centres = [[pixel_of(view, MOLE_DEGREES)] for view in VIEWS]
    centres[0].append(np.array(LONE_PX))
    freckles.detect_as(monkeypatch, paths, [[np.r_[centre - 8, centre + 8] for centre in own] for own in centres])
    return [Source(tmp_path, mm_per_pixel=0.5)]


def test_a_lesion_that_no_ties_reach_is_listed_once_and_one_that_only_one_picture_shows_stays(visit, monkeypatch):
    assert sorted(follow.follow(visit).history.members.T.tolist()) == [[0, 0, 0], [1, -1, -1]]
    monkeypatch.setattr(follow, "join_doubles", lambda _: None)
    assert len(follow.follow(visit).history) == 3


def seen_from(distance, turn, height, angles, heights):
    """A trunk of radius 0.2, through a lens that shows it equally large from any distance."""
    depths = distance - 0.2 * np.cos(angles - turn)
    return distance * np.c_[0.2 * np.sin(angles - turn), heights - height] / depths[:, None]


@pytest.mark.parametrize("distance", [0.75, 1.5, 4])
@pytest.mark.parametrize("closed", [True, False])
def test_the_cameras_around_a_trunk_are_found_from_their_ties(closed, distance):
    turns, levels = np.radians([0, 55, 120, 185, 240, 295]), [0, 0.1, 0, -0.1, 0, 0.05]
    tied = {}
    for one in range(5 + closed):
        other = (one + 1) % 6
        start = turns[one] + (turns[other] - turns[one]) % (2 * np.pi) / 2
        grid = np.array(
            [own.ravel() for own in np.meshgrid(start + np.arange(-36, 37, 3) / 57, np.arange(-20, 21) / 70)]
        )
        places = [
            np.stack(
                [
                    seen_from(distance, turns[k], levels[k], *(grid + np.c_[step]))
                    for step in ([0, 0], [1e-5, 0], [0, 1e-5])
                ]
            )
            for k in (one, other)
        ]
        maps = np.linalg.solve(*((own[1:] - own[0]).swapaxes(0, 1) for own in places))
        tied[one, other] = Ties(places[0][0], places[1][0], maps, np.ones(len(maps)))
    cameras, miss = cameras_of(tied, 6)
    assert cameras.turns[:, 2] @ cameras.turns[0, 2] == pytest.approx(np.cos(turns), abs=0.05)
    assert miss < 1e-3


def test_a_lesion_that_was_new_is_still_so_when_it_is_joined_to_a_sighting_that_said_nothing():
    history = History()
    for capture in range(3):
        history.add_visit()
        history.begin(capture, np.arange(capture > 0), on_the_plane(np.zeros((int(capture > 0), 2))))
    history.visits[0].spread[:] = 9, 1
    history.visits[0].absent[1] = True
    history.unite(0, 1, 2)
    history.drop_empty()
    assert history.members.T.tolist() == [[-1, 0, 0]] and history.visits[0].absent[0]


@pytest.mark.parametrize(("later_mm", "strays", "paired"), [(4, 0, True), (6, 0, False), (6, 2, False)])
def test_far_from_its_ties_a_warp_pairs_only_lesions_of_a_like_size(tmp_path, monkeypatch, later_mm, strays, paired):
    moles, camera = [{(130, 130): 4}, {(130, 130): later_mm}], freckles.view()
    paths = [freckles.photograph(tmp_path / f"{k}.jpg", freckles.skin(own), camera) for k, own in enumerate(moles)]
    freckles.detect_as(monkeypatch, paths, [freckles.boxes(camera, own) for own in moles])
    series = follow.follow([Source(path) for path in paths])
    sides = [replace(series.side_of(visit), open=np.arange(1)) for visit in series.visits]
    tied = np.mgrid[-70:-29:4, -40:41:4].reshape(2, -1).T
    sites = on_the_plane(sides[0].sites.points[0, :2] + np.vstack([tied, 4 * np.eye(2)[:strays]]))
    overlap = Warp(sites.points, sites.normals, sites.points, np.tile(np.eye(3), (len(sites), 1, 1)))
    link = link_by_skin(Pair(*sides, np.empty((0, 2), int), True, overlap=overlap, among_others=True))
    assert (link.forward.partners[0] == 0) == paired


def test_spots_that_one_side_hides_say_nothing_of_the_optics(tmp_path):
    shown = dict(list(freckles.MOLES.items())[:5])
    camera = freckles.view()
    paths = [tmp_path / "all.jpg", tmp_path / "some.jpg"]
    for path, moles in zip(paths, (freckles.MOLES, shown)):
        freckles.photograph(path, freckles.plain_skin(moles), camera)
    skins = [PhotographedSkin(Photograph(path), 0.25) for path in paths]
    sites = on_the_plane(0.25 * freckles.pixels(camera, list(freckles.MOLES)))
    spots = Warp(sites.points, sites.normals, sites.points, np.tile(np.eye(3), (len(sites), 1, 1)))
    assert OpticsField(*skins, spots).forward(sites).gain.max() < 0.6
    assert OpticsField(*skins, spots, from_any_side=True).forward(sites).gain == pytest.approx(1, abs=0.05)


def test_a_few_spots_in_a_light_of_their_own_keep_their_own_contrast(tmp_path):
    places = np.mgrid[40:400:40, 40:400:40].reshape(2, -1).T
    shaded = places[:, 0] == 40
    for name, strengths in (("even", np.ones(len(places))), ("shaded", np.where(shaded, 0.5, 1))):
        darkening = np.zeros((400, 400), "f4")
        for place, strength in zip(places.tolist(), strengths.tolist()):
            cv2.circle(darkening, place, 6, 0.4 * strength, cv2.FILLED)
        light = np.where((np.arange(400) < 66) & (name == "shaded"), 0.6, 1)
        picture = (light * (1 - cv2.GaussianBlur(darkening, None, 2)))[..., None] * SKIN
        Image.fromarray(picture.astype(np.uint8)).save(tmp_path / f"{name}.png")
    skins = [PhotographedSkin(Photograph(tmp_path / f"{name}.png"), 0.25) for name in ("even", "shaded")]
    sites = on_the_plane(0.25 * places)
    spots = Warp(sites.points, sites.normals, sites.points, np.tile(np.eye(3), (len(sites), 1, 1)))
    gains = OpticsField(*skins, spots).forward(sites).gain
    assert gains[shaded] == pytest.approx(0.5, abs=0.08)
    assert gains[places[:, 0] > 80] == pytest.approx(1, abs=0.05)
