"""Seeds for skin without freckles: the RootSIFT features (Arandjelović and Zisserman 2012) of two photographs."""

from dataclasses import dataclass

import cv2
import numpy as np

from skin3d_tf.skin.skins import PhotographedSkin, Skin
from skin3d_tf.tracking.register.grain import grow_by_grain
from skin3d_tf.tracking.register.growth import COVERED_MM, kin_of
from skin3d_tf.tracking.register.picture import Picture, on_the_plane
from skin3d_tf.tracking.register.warp import Sites, Warp

MOST_FEATURES = 4000
LEAST_CONTRAST = 0.015  # OpenCV's usual 0.04 finds nothing on a cheek
NEXT_BEST = 0.87  # Lowe's ratio test, lenient since neighbours must agree as well
MOST_MATCHES = 800
NEIGHBOURS = 20
LEAST_AGREEING = 3  # of the matches around a match
FEWEST_SEEDS = 4


@dataclass(frozen=True, eq=False)
class Features(Sites):
    """`arms` (k,) are complex: each feature's size in millimetres, and its direction. `codes` (k, 128) are uint8."""

    arms: np.ndarray
    codes: np.ndarray


def features_of(picture: Picture) -> Features:
    """Those on its skin. Contrast is equalised first, without which dark skin has few."""
    equalised = cv2.createCLAHE(3.0, (8, 8)).apply(picture.grey)
    sift = cv2.SIFT.create(contrastThreshold=LEAST_CONTRAST)
    found, codes = sift.detectAndCompute(equalised, picture.warm.view(np.uint8))
    table = np.reshape([(*one.pt, one.size, one.angle, one.response) for one in found], (-1, 5))
    strongest = np.argsort(-table[:, 4])[:MOST_FEATURES]
    table = table[strongest]
    codes = codes[strongest] if found else np.empty((0, 128), "f4")
    sites = on_the_plane((table[:, :2] + 0.5) * picture.pixel_mm)
    arms = table[:, 2] * picture.pixel_mm * np.exp(1j * np.radians(table[:, 3]))
    return Features(sites.points, sites.normals, arms, codes.astype(np.uint8))


def _rooted(codes: np.ndarray) -> np.ndarray:
    return np.sqrt(codes / codes.sum(1, keepdims=True).clip(1), dtype="f4")


def _matches(first: Features, second: Features) -> Warp:
    """Features whose best match is clearly so, each with the turn and zoom that it implies. A place counts once."""
    likeness = _rooted(first.codes) @ _rooted(second.codes).T
    rows = np.arange(len(first))
    twins = likeness.argmax(1)
    best = likeness[rows, twins]
    likeness[rows, twins] = 0
    ratios = np.sqrt((1 - best).clip(0) / (1 - likeness.max(1)).clip(1e-6))
    own = np.argsort(ratios)[: min((ratios < NEXT_BEST).sum(), MOST_MATCHES)]
    own = own[np.unique(first.points[own], axis=0, return_index=True)[1]]
    own = own[np.unique(second.points[twins[own]], axis=0, return_index=True)[1]]
    turns = second.arms[twins[own]] / first.arms[own]
    maps = np.zeros((len(own), 3, 3))
    maps[:, 0, 0] = maps[:, 1, 1] = turns.real
    maps[:, 0, 1], maps[:, 1, 0], maps[:, 2, 2] = turns.imag, -turns.imag, np.abs(turns)
    return Warp(first.points[own], first.normals[own], second.points[twins[own]], maps)


def feature_seeds(first: Features, second: Features) -> Warp:
    """The matches that those around them agree with. Empty if there are too few to be worth a try."""
    if min(len(first), len(second)) < FEWEST_SEEDS or len(matches := _matches(first, second)) < FEWEST_SEEDS:
        return Warp.empty()
    near = matches.tree.query(matches.keys, np.arange(2, min(NEIGHBOURS + 1, len(matches)) + 1))[1]
    seeds = matches[np.take_along_axis(kin_of(matches), near, 1).sum(1) >= LEAST_AGREEING]
    return seeds if len(seeds) >= FEWEST_SEEDS else Warp.empty()


def with_grain(first: Skin, second: Skin, by_spots: Warp) -> Warp:
    """The warp `by_spots`, which may be empty, with anchors on the skin of two photographs that has none.

    It stays as it is if they share no grain, and for scans.
    """
    if not (isinstance(first, PhotographedSkin) and isinstance(second, PhotographedSkin)):
        return by_spots
    pictures = Picture.of(first), Picture.of(second)
    grown = grow_by_grain(*pictures, by_spots or feature_seeds(*map(features_of, pictures)))
    return by_spots + grown[by_spots.tree.query(grown.keys)[0] > COVERED_MM]
