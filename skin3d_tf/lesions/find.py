"""Find lesions on a textured scan or in a photograph."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.config import BOX_MARGIN_PX, Config
from skin3d_tf.detection.architecture import read_architecture
from skin3d_tf.detection.boxes import Found, centres, sizes
from skin3d_tf.detection.search import boxes_in, detector_of, discounted, margin_px, steady_boxes_in
from skin3d_tf.detection.tiles import on_all_cores
from skin3d_tf.lesions.lesion import Lesion
from skin3d_tf.lesions.measure import measure_all_on_scan, measure_in_photograph
from skin3d_tf.lesions.scale import guess_mm_per_pixel
from skin3d_tf.skin.atlas import Atlas, Sheet, covered
from tf_meshcnn.mesh.surface import Hits

WORTH_A_LOOK = 0.1  # the score from which a box that is cut is looked at again
NEARLY = 0.5  # the share of the threshold from which a whole one is
LOOKS_PX = (72, 168)  # seven and three to a side of a tile. A lesion gets the first that shows enough around it
LESIONS_ACROSS_A_LOOK = 3.5  # with less around them, lips or an ear look like a lesion
FOLD_COSINE = 0.6  # faces under one box that turn further from each other are a fold
LEAST_TEXTURED = 2 / 3  # of the box of a lesion that no hole cuts
ON_A_CHART_PX = 0.5
SMALLEST_MM = 1.0
CENTRE_ERROR_MM = 1.0


class Candidate(NamedTuple):
    """A lesion with its rough diameter. One that is `cut` by a seam or a hole may be a mere sliver of the whole."""

    lesion: Lesion
    diameter_mm: float
    cut: bool = False

    def reach_mm(self, diameters_mm: np.ndarray) -> np.ndarray | float:
        """How far from it the centre of a find of each size may lie, for that to be it, and no neighbour."""
        return CENTRE_ERROR_MM + (np.maximum(diameters_mm, self.diameter_mm) / 2 if self.cut else self.diameter_mm / 4)

    def scores_after(self, second_look: np.ndarray) -> np.ndarray:
        """A second look can overrule the first, but raises a score only halfway unless the first was cut."""
        return second_look if self.cut else np.minimum(second_look, (second_look + (self.lesion.score or 0)) / 2)


def numbered(lesions: Sequence[Lesion], taken: Sequence[Lesion] = ()) -> list[Lesion]:
    """Give ids from 1 up to the lesions without one, avoiding those in use."""
    used = {lesion.id for lesion in (*lesions, *taken)}
    free = (str(number) for number in range(1, 2 * (len(lesions) + len(taken)) + 2) if str(number) not in used)
    return [lesion if lesion.id else replace(lesion, id=next(free)) for lesion in lesions]


def find_in_photograph(image: np.ndarray, config: Config, mm_per_pixel: float | None = None) -> list[Lesion]:
    """Find and measure the lesions of a photograph.

    Args:
        image: (height, width, 3) uint8.
        config: the detector and its threshold.
        mm_per_pixel: the scale. Without it, one is guessed for the search, and nothing is measured in millimetres.

    Returns:
        The lesions by falling score.

    Raises:
        InputError: if the scale is too coarse to show lesions, or there are over `MAX_LESIONS`.
    """
    scale = mm_per_pixel or guess_mm_per_pixel(image, config)
    found = steady_boxes_in(image, config, scale, guessed=not mm_per_pixel)
    return lesions_in_boxes(found[found.scores >= config.threshold], image, mm_per_pixel, margin_px(config, scale))


def lesions_in_boxes(found: Found, image: np.ndarray, mm_per_pixel: float | None, margin: float) -> list[Lesion]:
    """Number and measure what was found in a photograph. The other arguments are `measure_in_photograph`'s."""
    lesions = [Lesion("", "detector", score, 0, box) for box, score in zip(found.boxes.tolist(), found.scores.tolist())]
    return numbered([measure_in_photograph(lesion, image, mm_per_pixel, margin) for lesion in lesions])


def _diameters_mm(boxes: np.ndarray, margin: float, mm_per_pixel: np.ndarray | float) -> np.ndarray:
    sides_mm = (sizes(boxes) - 2 * margin) * np.reshape(mm_per_pixel, (-1, 1))
    return np.sqrt(sides_mm.clip(SMALLEST_MM).prod(1))


def _in_patches(patches: np.ndarray, config: Config) -> list[Found]:
    """Each patch's boxes, from its middle. Many patches share a tile."""
    detect = detector_of(config)
    side = patches.shape[1]
    across = config.tile_px // side
    corners = side * np.stack(np.divmod(np.arange(across**2), across), 1)

    def search(some: np.ndarray) -> Found:
        # Repeats fill the tile, because a square of skin on black looks like a sticker.
        grid = np.resize(some, (across, across, side, side, 3)).transpose(1, 2, 0, 3, 4)
        spare = config.tile_px - across * side
        return detect(np.pad(grid.reshape(across * side, -1, 3), [(0, spare), (0, spare), (0, 0)], "reflect"))

    tiles = on_all_cores(search, np.split(patches, range(len(corners), len(patches), len(corners))))
    finds = [Found(found.boxes - np.tile(corner + side / 2, 2), found.scores) for found in tiles for corner in corners]
    return finds[: len(patches)]


def _textured_share(patch: np.ndarray, box: np.ndarray) -> float:
    """Of a box that is given from the patch's middle."""
    left, top, right, bottom = (box + len(patch) / 2).astype(int).clip(0, len(patch) - 1)
    return float(covered(patch)[top : bottom + 1, left : right + 1].mean())


def _laid_flat(
    doubted: list[Candidate], side_px: int, atlas: Atlas, mm_per_unit: float, searched_mm: float, config: Config
) -> list[Candidate]:
    """What is found in each candidate's place when the skin around it is searched again, free of seams and folds."""
    if not doubted:
        return []
    points = np.reshape([own.lesion.point or [] for own in doubted], (-1, 3))
    sizes_mm = np.array([own.diameter_mm for own in doubted])
    steps_mm = np.maximum(searched_mm, sizes_mm * LESIONS_ACROSS_A_LOOK / side_px)
    steps = steps_mm / mm_per_unit
    frames = atlas.frames_at(points, 10 * steps)
    patches = atlas.patches(points, frames[:, :2] * steps[:, None, None], side_px)
    looks = zip(doubted, points, frames, steps, steps_mm, patches, _in_patches(patches, config))
    sure: list[Candidate] = []
    for candidate, point, frame, step, step_mm, patch, seen in looks:
        found = discounted(seen, step_mm / searched_mm)
        diameters = _diameters_mm(found.boxes, BOX_MARGIN_PX, step_mm)
        offsets = centres(found.boxes)
        in_place = np.linalg.norm(offsets, axis=1) * step_mm < candidate.reach_mm(diameters)
        scores = candidate.scores_after(found.scores)
        for k in np.flatnonzero(in_place & (scores >= config.threshold)):
            hits, shown = atlas.skin_under(point + step * offsets[[k]] @ frame[:2], frame[2], step)
            on_skin = shown[0] and (candidate.cut or _textured_share(patch, found.boxes[k]) >= LEAST_TEXTURED)
            if on_skin:  # a hole in the scan looks like a black lesion
                lesion = replace(candidate.lesion, point=hits.points[0].tolist(), score=float(scores[k]))
                sure.append(Candidate(lesion, diameters[k]))
    return sure


def distinct(lesions: Sequence[Lesion], mm_per_unit: float) -> list[Lesion]:
    """Drop each lesion whose centre lies within an earlier one, or that has an earlier one's centre within it."""
    if not lesions:
        return []
    points = mm_per_unit * np.array([lesion.point for lesion in lesions])
    radii = np.array([max(SMALLEST_MM, lesion.measures.get("diameter_mm", 0) / 2) for lesion in lesions])
    keep = np.ones(len(lesions), bool)
    for a, b in sorted(cKDTree(points).query_pairs(radii.max())):
        keep[b] &= not keep[a] or np.linalg.norm(points[a] - points[b]) > max(radii[a], radii[b])
    return [lesion for lesion, kept in zip(lesions, keep) if kept]


def _cut_and_folded(atlas: Atlas, sheet: Sheet, boxes: np.ndarray, middles: Hits) -> tuple[np.ndarray, np.ndarray]:
    """Which boxes have a seam or a hole under them, and which a fold, whose hidden inside an atlas lays open."""
    wider = boxes + np.array([-1, -1, 1, 1])  # or one that the image's edge has cut would pass
    corners = atlas.to_surface(sheet, wider[:, [0, 1, 2, 1, 0, 3, 2, 3]].reshape(-1, 2))
    apart = np.linalg.norm(corners.points.reshape(-1, 4, 3) - middles.points[:, None], axis=2)
    normals = atlas.mesh.face_normals
    facing = (normals[corners.faces].reshape(-1, 4, 3) * normals[middles.faces, None]).sum(2)
    reach = 1.5 * atlas.texel_sizes(middles.faces) * sizes(boxes).max(1)
    joined = (corners.distances.reshape(-1, 4) < ON_A_CHART_PX) & (apart < reach[:, None])
    return ~joined.all(1) | (middles.distances >= ON_A_CHART_PX), (facing <= FOLD_COSINE).any(1)


def _on_sheet(atlas: Atlas, index: int, mm_per_unit: float, config: Config) -> list[Candidate]:
    sheet = atlas.sheets[index]
    texel_mm = atlas.usual_texel(sheet) * mm_per_unit
    found = boxes_in(sheet.image, config, texel_mm, sheet.used)
    found = found[found.scores >= min(WORTH_A_LOOK, config.threshold)]
    hits = atlas.to_surface(sheet, centres(found.boxes))
    diameters = _diameters_mm(found.boxes, margin_px(config, texel_mm), atlas.texel_sizes(hits.faces) * mm_per_unit)
    cut, folded = _cut_and_folded(atlas, sheet, found.boxes, hits)
    passed = found.scores >= config.threshold
    settled = passed & ~cut & ~folded
    nearly = ~folded & (found.scores >= NEARLY * config.threshold)  # a weak box on a fold has two things against it
    in_doubt = ~settled & (passed | cut | nearly)
    on_skin = hits.distances <= sizes(found.boxes).min(1) / 2
    searched_mm = read_architecture(config.model).searched_at(texel_mm)
    looks = np.searchsorted(LOOKS_PX[:-1], LESIONS_ACROSS_A_LOOK * diameters / searched_mm)

    def candidates(chosen: np.ndarray) -> list[Candidate]:
        rows = zip(found.scores[chosen].tolist(), found.boxes[chosen].tolist(), hits.points[chosen].tolist())
        lesions = [Lesion("", "detector", score, index, box, point) for score, box, point in rows]
        return list(map(Candidate, lesions, diameters[chosen].tolist(), cut[chosen].tolist()))

    sure = candidates(settled)
    for look, side_px in enumerate(LOOKS_PX):
        side = min(side_px, config.tile_px)
        doubted = candidates(on_skin & in_doubt & (looks == look))
        sure += _laid_flat(doubted, side, atlas, mm_per_unit, searched_mm, config)
    return sure


def find_on_scan(atlas: Atlas, mm_per_unit: float, config: Config) -> list[Lesion]:
    """Find and measure the lesions of a scan. A doubtful box is judged again, on skin laid flat.

    Args:
        atlas: the scan with its textures.
        mm_per_unit: the scan's unit.
        config: the detector and its threshold.

    Returns:
        The lesions by falling score.

    Raises:
        InputError: if a texture is too coarse to show lesions, or shows over `MAX_LESIONS`.
    """
    sure = [entry for index in range(len(atlas.sheets)) for entry in _on_sheet(atlas, index, mm_per_unit, config)]
    sure.sort(key=lambda entry: -(entry.lesion.score or 0))
    lesions = [entry.lesion for entry in sure]
    measured = measure_all_on_scan(lesions, atlas, mm_per_unit, [entry.diameter_mm for entry in sure], recentre=True)
    return numbered(distinct(measured, mm_per_unit))
