"""Measure how two aligned patches of a lesion differ, pixel by pixel, at one sharpness and light."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from skin3d_tf.lesions.outline import to_lab
from skin3d_tf.skin.lines import filled, widened
from skin3d_tf.tracking.appearance.obstacles import RIM_MM, UNDER_HAIR, Portrait
from skin3d_tf.tracking.appearance.overlay import overlaid, shifted_onto, warped, with_contrast
from skin3d_tf.tracking.appearance.parts import STRAND, Part, density_of, is_slender, parts_between
from skin3d_tf.tracking.appearance.shading import along, blurred, hue_of, radii, robust_spread
from skin3d_tf.tracking.appearance.shapes import body_of, depth_of, polygon_of, smoothing_px2

EDGE = (0.25, 0.75)  # of the lesion's depth: a pixel counts towards its area in proportion, between these
# Noise is alike over this many pixels, and this share of its variance over the whole edge. Both fit unchanged lesions.
ALIKE_PX = 40
SHARED_NOISE = 0.1
HIGHEST_GAIN = 1.15  # where few spots give the optics, a higher one may be that of lesions that have darkened
LOOSE_BETWEEN_MM = (0.5, 3.5)  # the spreads of a place at which spots show the skin's stretch exactly, and not at all
SEARCHED_RADII = 1.7  # a lobe or a halo is sought this far from the middle, and a rim further
# a lesion is darker all over if this share of its pixels have gained this share of their density, or of 1
MOST_OF_IT = 0.75
ALL_OVER = 0.2
SAME_HUE = 0.8  # the cosine between two sightings' colours against their skin
DEPTH_NOISE = 1.2  # two depths within this factor may be one that was measured twice, and go halfway to meet
MOST_COVERED = 0.5  # of the earlier lesion: what cloth leaves of it beyond that is no measure of what it was
WORTH_A_ZOOM = 0.07  # in logarithms: a lesser growth leaves no trace at the edge


@dataclass(frozen=True)
class Viewing:
    """How two patches show one lesion. `blur` and `gain` are as in `Optics`; `spread_mm` is that of its place."""

    step_mm: float
    diameter_mm: float
    blur: float = 0.0
    gain: float = 1.0
    spread_mm: float = 0.0

    @property
    def looseness(self) -> float:
        """From 0 to 1: how little is known of how the skin is turned and stretched."""
        return float(np.interp(self.spread_mm, LOOSE_BETWEEN_MM, (0, 1)))


@dataclass(frozen=True)
class Difference:
    """What was measured between two sightings, as plain values. `verdict.judge` says which of it is change.

    Attributes:
        obstacle: What hides too much of the lesion at either visit, in words; or empty.
        hidden_share: Of the lesion and its rim, at either visit.
        painted_share: Of the pixels from which its size is taken, those that were painted in under a line or glare.
        darker_all_over: Whether most of its pixels are darker.
        growth: The logarithm of the later diameter over the earlier.
        growth_noise: Its standard deviation, from the noise of the skin around.
        looseness: As in `Viewing`.
        densities: Its usual optical density against its skin, in red, green and blue; before and after.
        density_noise: Of those.
        blackness: The share of red light that its darkest tenth takes at the later visit. Brown takes little.
        colour: The CIELAB distance between its two usual colours, on the same skin.
        tint: How far the skin around differs in hue, in logarithms.
        parts: Each place where the pixels differ, the clearest first.
        roughness: How much its pixels differ at the most, in the units of a part's score.
        outline: Its later one.
    """

    obstacle: str = ""
    hidden_share: float = 0.0
    painted_share: float = 0.0
    darker_all_over: bool = False
    growth: float = 0.0
    growth_noise: float = np.inf
    looseness: float = 0.0
    densities: list[list[float]] = field(default_factory=lambda: [[0.0] * 3] * 2)
    density_noise: float = np.inf
    blackness: float = 0.0
    colour: float = 0.0
    tint: float = 0.0
    parts: list[Part] = field(default_factory=list)
    roughness: float = 0.0
    outline: list[list[float]] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class _Aligned:
    """Two darkenings at one sharpness and contrast, in the later's frame, with the same pixels painted over in both."""

    old: np.ndarray
    new: np.ndarray
    hidden: np.ndarray
    unknown: np.ndarray  # hidden by something too broad to paint over rightly
    shift: np.ndarray


def _aligned(first: Portrait, second: Portrait, viewing: Viewing) -> _Aligned:
    old, new = with_contrast(first.unlit.darkening, min(viewing.gain, HIGHEST_GAIN)), second.unlit.darkening
    blurs_px2 = smoothing_px2(first) + (np.array([1, -1]) * viewing.blur / viewing.step_mm**2).clip(0)
    darkness = [along(blurred(own, blur), hue_of(own, first.core)) for own, blur in zip((old, new), blurs_px2)]
    shift = shifted_onto(darkness[0], darkness[1], viewing.diameter_mm / 2 / viewing.step_mm, viewing.step_mm)
    old = warped(old, np.eye(2), shift)
    hidden = second.hidden | np.roll(first.hidden, -shift[::-1], (0, 1))
    unknown = second.under_broad | np.roll(first.under_broad, -shift[::-1], (0, 1))
    old, new = (blurred(filled(own, hidden), blur) for own, blur in zip((old, new), blurs_px2))
    return _Aligned(old, new, hidden, unknown, shift)


def _cover(darkness: np.ndarray, depth: float, region: np.ndarray) -> np.ndarray:
    """The share of each pixel that the lesion covers."""
    return region * ((darkness / max(depth, 1e-3) - EDGE[0]) / (EDGE[1] - EDGE[0])).clip(0, 1)


def _growth(covers: list[np.ndarray]) -> float:
    return float(np.log((covers[1].sum() + 1) / (covers[0].sum() + 1)) / 2)


def _growth_noise(covers: list[np.ndarray], noise: float) -> float:
    """`noise` is a pixel's, over the lesion's depth. It moves only the edge, along which much of it cancels."""
    area = np.mean([cover.sum() for cover in covers]) + 1
    edge = np.mean([np.count_nonzero((cover > 0) & (cover < 1)) for cover in covers]) + 1
    return float(noise * edge / area * np.sqrt(ALIKE_PX / edge + SHARED_NOISE))


def _usual(darkening: np.ndarray, cover: np.ndarray) -> np.ndarray:
    """(3,): the median over the lesion without its edge, which a change in one part does not move."""
    return np.median(darkening[cover >= 0.9 * cover.max()], 0)


def _expected(pair: _Aligned, region: np.ndarray, growth: float, viewing: Viewing) -> np.ndarray:
    """The earlier lesion in the later view. It is enlarged too, if that explains most of what differs."""
    within = region & ~pair.hidden
    overlay = partial(overlaid, pair.old, pair.new, within, viewing.step_mm, looseness=viewing.looseness)
    same = overlay(zoom=1)
    if abs(growth) < WORTH_A_ZOOM:
        return same
    zoomed = overlay(zoom=float(np.exp(growth)))
    left, left_after_zoom = (((pair.new - own)[within] ** 2).sum() for own in (same, zoomed))
    return zoomed if left_after_zoom < left / 2.5 else same


def difference_of(before: np.ndarray, after: np.ndarray, viewing: Viewing) -> Difference:
    """Between two aligned uint8 patches with the lesion in their middle, which are 0 where nothing was captured."""
    first, second = (Portrait.of(patch, viewing.step_mm, viewing.diameter_mm) for patch in (before, after))
    pair = _aligned(first, second, viewing)
    core = first.core
    rim_px = RIM_MM / viewing.step_mm
    near = radii(len(core)) < SEARCHED_RADII * viewing.diameter_mm / 2 / viewing.step_mm + rim_px

    # One hue for both, unless the colour has changed; and one region, so that a lobe cannot count in one alone.
    hues = [hue_of(own, core) for own in (pair.old, pair.new)]
    if 3 * hues[0] @ hues[1] > SAME_HUE:
        hues = [hue_of(pair.old + pair.new, core)] * 2
    darkness = [along(own, hue) for own, hue in zip((pair.old, pair.new), hues)]
    bodies = [body_of(own, core) & near for own in darkness]
    region = widened(bodies[0] | bodies[1], rim_px)
    judged = region if region.any() else core
    obstacle = second.obstacle_on(judged) or first.obstacle_on(np.roll(judged, pair.shift[::-1], (0, 1)))
    bare = widened(near, 4 * rim_px) & ~region & ~widened(pair.hidden, 1)
    if not (bodies[0] & ~pair.hidden).any() or not bare.any() or first.under_broad[core].mean() > MOST_COVERED:
        return Difference(obstacle)

    hidden_share = float(pair.hidden[region].mean())
    region &= ~pair.unknown
    painted_share = float(pair.hidden[region].mean())
    depths = [depth_of(own, core) for own in darkness]
    apart = np.clip(depths[1] / max(depths[0], 1e-3), 1 / DEPTH_NOISE, DEPTH_NOISE) ** 0.25
    covers = [_cover(darkness[0], depths[0] * apart, region), _cover(darkness[1], depths[1] / apart, region)]
    noises = np.array([robust_spread(channel) for channel in (pair.new - pair.old)[bare].T])
    expected = _expected(pair, region, _growth(covers), viewing)
    searched = (region | near) & ~widened(pair.hidden, 1)
    parts, roughness = parts_between(expected, pair.new, noises, bodies[0], searched, viewing.step_mm)
    if (first.obstacles[UNDER_HAIR] | second.obstacles[UNDER_HAIR]).any():
        parts = [(STRAND if is_slender(outline) else kind, score, outline) for kind, score, outline in parts]
    densities = [density_of(own[bodies[0]]).mean(1) for own in (pair.old, pair.new)]
    all_over = bool(np.mean(densities[1] - densities[0] > ALL_OVER * np.abs(densities[0]).clip(0, 1)) > MOST_OF_IT)
    partly_darker = not all_over and any(kind.startswith("dark") for kind, *_ in parts)
    if partly_darker:  # half of the dark part's depth is no edge of the lesion
        covers[1] = _cover(darkness[1], depths[0], region)

    means = np.array([_usual(own, cover * ~pair.hidden) for own, cover in zip((pair.old, pair.new), covers)])
    skin = second.unlit.skin[core].mean(0) / 255
    light = np.log((second.unlit.skin[core].mean(0) + 1) / (first.unlit.skin[core].mean(0) + 1))
    return Difference(
        obstacle,
        hidden_share=hidden_share,
        painted_share=painted_share,
        darker_all_over=all_over,
        growth=_growth(covers),
        growth_noise=_growth_noise(covers, robust_spread((darkness[1] - darkness[0])[bare]) / max(min(depths), 1e-3)),
        looseness=viewing.looseness,
        densities=density_of(means).tolist(),
        blackness=float(np.quantile(second.unlit.darkening[core, 0], 0.9)),
        density_noise=float(noises.mean()),
        colour=float(np.linalg.norm(to_lab(skin * (1 - means[1])) - to_lab(skin * (1 - means[0])))),
        tint=float(np.linalg.norm(light - light.mean())),
        parts=parts,
        roughness=roughness,
        outline=polygon_of(covers[1] > 0.5),
    )
