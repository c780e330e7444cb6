"""Say which differences are change. The other lesions of the same two visits, mostly unchanged, give the noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from skin3d_tf.tracking.appearance.change import Change, Region
from skin3d_tf.tracking.appearance.difference import Difference
from skin3d_tf.tracking.appearance.obstacles import IN_GLARE, UNDER_HAIR, UNDER_INK
from skin3d_tf.tracking.appearance.parts import GLINT, LEAST_SCORE, STRAND

FEWEST_PEERS = 8
SPREADS = 3.0  # a change lies this many of the peers' standard deviations out
# What a change must exceed: with the quietest peers, without any, and with the noisiest. The last keeps many changed
# lesions from hiding each other. All were set on generated pairs and on two real photographs of one back.
GROWTH_LIMITS = (0.065, 0.1, 0.11)  # of the log diameter
TONE_LIMITS = (0.25, 0.35, 0.45)  # of the log density
PART_LIMITS = (LEAST_SCORE, 4.0, 5.0)  # of a part's score
OVER_USUAL_ROUGHNESS = 1.5
MOST_SHARED_TONE = 0.25  # a change of tone that all lesions share is the light's, up to this
# To those add, in the root sum of squares: the stretch of skin that no spots show,
STRETCH_UNSEEN = 0.16
NOISE_FACTOR = 2.7  # and the lesion's own noise times this
RECEDING = 1.5  # shrinking and paling must go this many times as far: they matter less, and glare or blur feigns them
OTHER_TINT = 0.3  # as between a warm shadow and daylight, which alone can take half of a lesion's colour
FAINT_DENSITY = 0.1  # is added to densities before their logarithm, since a channel may have none
BLINDEST_GROWTH = 0.33  # where even this growth would pass as noise, nothing has been compared
FIFTH = float(np.log(1.2))  # a stable lesion's growth lies below this,
GROWTH_MARGIN = 0.5  # by this share of the least growth that counts
SUSPECT = 0.8  # of its limit: darkening, of the whole or of a small part, that comes so near it is not the same
SMALL = {"dark-dot", "lobe"}  # blur takes some of their score
GLARING = 1.5  # times a part's limit: pixels that differ so much are not the same, whatever they look like
BLACK = 2 / 3  # of `Difference.blackness`
CLEAREST_SHARE = 0.5  # a part is named if it has this share of the clearest one's score
# a kind of change, and those that it accounts for
TAKES_IN = {
    "blackened": {"dark-part", "dark-dot", "shrank"},
    "darkened": {"dark-part", "shrank"},
    "paled": {"pale-patch"},
    "dark-part": {"shrank"},
    "dark-dot": {"shrank"},
    "pale-patch": {"shrank"},
    "red-halo": {"colour"},
}
ADVANCING = {"grew", "blackened", "darkened", "dark-part", "dark-dot", "lobe", "red-halo"}
# what a line leaves of itself looks like a dark part or a lobe, and so does what glare had hidden
PROVABLE_UNDER = {
    UNDER_INK: {"blackened"},
    UNDER_HAIR: {"blackened", "grew"},
    IN_GLARE: ADVANCING - {"dark-part", "dark-dot"},
}

TOO_FAINT = "it is too faint against the noise of the pictures"
MAY_HAVE_GROWN = "it may have grown, but the pictures are too noisy to tell"
MAY_HAVE_SHRUNK = "it looks smaller, which glare or blur can feign"
OTHER_COLOUR = "its colour differs, which the light may explain"
UNCLEAR = "a part of it differs, which a hair, a glint or noise may explain"


@dataclass(frozen=True, eq=False)
class _Limits:
    """Within these, a difference is noise. `shared_tone` (3,) is what the light has done to all lesions."""

    growth: float
    tone: float
    part: float
    shared_tone: np.ndarray


def _tone(difference: Difference) -> np.ndarray:
    """(3,): the logarithm of each channel's later density over its earlier; or, on a dark lesion, what it gained."""
    before, after = np.array(difference.densities)
    floor = FAINT_DENSITY + np.abs([before, after]).mean(1).min() / 2
    relative = np.arcsinh(after / floor) - np.arcsinh(before / floor)
    return np.where(after > before, np.maximum(relative, after - before), relative)


def _least_growth(difference: Difference, limits: _Limits) -> float:
    stretch = difference.looseness * STRETCH_UNSEEN
    noise = NOISE_FACTOR * difference.growth_noise * (2 if difference.obstacle else 1)  # less skin tells the light
    least = np.linalg.norm([limits.growth, stretch, noise])
    return float(least * (1 + difference.painted_share))


def _least_score(difference: Difference, limits: _Limits) -> float:
    return limits.part * (1 + difference.hidden_share + difference.looseness / 3)


def _least_tone(difference: Difference, limits: _Limits) -> float:
    faintest = np.abs(difference.densities).mean(1).min()
    noise = SPREADS * difference.density_noise / (FAINT_DENSITY + faintest)
    return float(np.hypot(limits.tone, noise) * (1 + 2 * difference.hidden_share))


def _size_kind(difference: Difference, limits: _Limits) -> str:
    """How the lesion's size has changed; empty if it has not."""
    least = _least_growth(difference, limits)
    return "grew" if difference.growth > least else "shrank" if difference.growth < -RECEDING * least else ""


def _tone_kind(difference: Difference, limits: _Limits) -> str:
    """How its usual colour has changed; empty if it has not."""
    tone = _tone(difference) - limits.shared_tone
    least = _least_tone(difference, limits)
    slight = np.ptp(difference.densities, axis=0).max() < FAINT_DENSITY  # as a change of focus makes in a faint spot
    if slight or (tone.max() < least and tone.min() > -RECEDING * least):
        return ""
    if tone[0] > 0 and difference.darker_all_over:
        return "blackened" if difference.blackness > BLACK else "darkened"
    return "dark-part" if (tone > 0).all() else "paled" if (tone < 0).all() else "colour"


def _parts(difference: Difference, limits: _Limits) -> list[Region]:
    """Those that stand out. A seam or a glint bends what is around it, so a part must be clearer than any such."""
    scores = [score * (1 if kind == GLINT else CLEAREST_SHARE) for kind, score, _ in difference.parts]
    least = max([_least_score(difference, limits) * (1 + difference.hidden_share), *scores])
    named = [part for part in difference.parts if part[0] not in (STRAND, GLINT)]
    return [
        Region(kind, outline)
        for kind, score, outline in named
        if score > least * (1 if kind in ADVANCING else RECEDING)
    ]


def _regions(difference: Difference, limits: _Limits) -> list[Region]:
    """The changes of the whole, and then those of its parts."""
    parts = _parts(difference, limits)
    size, tone = _size_kind(difference, limits), _tone_kind(difference, limits)
    if tone in ("dark-part", "colour") and parts:  # those say better where it is
        tone = ""
    regions = [Region(kind, difference.outline) for kind in (size, tone) if kind] + parts
    accounted_for = {kind for region in regions for kind in TAKES_IN.get(region.kind, ())}
    return [region for region in regions if region.kind not in accounted_for]


def _size_doubt(difference: Difference, limits: _Limits) -> str:
    least = _least_growth(difference, limits)
    if least > BLINDEST_GROWTH:
        return TOO_FAINT
    if difference.growth > min(GROWTH_LIMITS[2], FIFTH - GROWTH_MARGIN * least):
        return MAY_HAVE_GROWN
    return MAY_HAVE_SHRUNK if difference.growth < -least else ""


def _tone_doubt(difference: Difference, limits: _Limits) -> str:
    """A turn to blue or red takes from one channel what it gives to another, so neither alone need stand out."""
    tone = (_tone(difference) - limits.shared_tone) / _least_tone(difference, limits)
    return OTHER_COLOUR if tone.max() > SUSPECT or tone.min() < -1 or np.ptp(tone) > 1 else ""


def _part_doubt(difference: Difference, limits: _Limits) -> str:
    """A glint may be a pale patch, and may lie over a dark one."""
    scores = [score / (SUSPECT if kind in SMALL else 1) for kind, score, _ in difference.parts if kind != GLINT]
    return UNCLEAR if max([difference.roughness / GLARING, *scores]) > _least_score(difference, limits) else ""


def _doubt(difference: Difference, limits: _Limits) -> str:
    """Why a lesion in which no change stands out cannot be called the same. Empty if it can."""
    return _size_doubt(difference, limits) or _tone_doubt(difference, limits) or _part_doubt(difference, limits)


def _change(difference: Difference, limits: _Limits) -> Change:
    """What shows of a half-hidden or faint lesion can prove that it has advanced, but never that it is the same."""
    regions = _regions(difference, limits)
    if difference.tint > OTHER_TINT:
        regions = [region for region in regions if region.kind in ADVANCING]
    if difference.obstacle:
        provable = PROVABLE_UNDER.get(difference.obstacle, ADVANCING)
        regions = [region for region in regions if region.kind in provable]
    if not regions and (reason := difference.obstacle or _doubt(difference, limits)):
        return Change(reason=reason)
    kinds = tuple(dict.fromkeys(region.kind for region in regions))
    ratio = round(float(np.exp(difference.growth)), 3)
    return Change(None, round(difference.colour, 2), kinds, ratio, regions=tuple(regions))


def _spread(values: np.ndarray) -> np.ndarray:
    """A standard deviation along the first axis, which outliers do not move."""
    return np.median(np.abs(values - np.median(values, 0)), 0) / ndtri(0.75)


def _limits(differences: Sequence[Difference]) -> _Limits:
    """From the lesions that are compared, and have not changed beyond all doubt."""
    widest = _Limits(GROWTH_LIMITS[2], TONE_LIMITS[2], PART_LIMITS[2], np.zeros(3))
    peers = [own for own in differences if (change := _change(own, widest)).compared and not change.kinds]
    if len(peers) < FEWEST_PEERS:
        return _Limits(GROWTH_LIMITS[1], TONE_LIMITS[1], PART_LIMITS[1], np.zeros(3))
    tones = np.array([_tone(own) for own in peers])
    spread = SPREADS * _spread(np.array([own.growth for own in peers]))
    growth = np.sqrt(max(spread**2 - (NOISE_FACTOR * np.median([own.growth_noise for own in peers])) ** 2, 0))
    tone = SPREADS * _spread(tones).max()
    part = OVER_USUAL_ROUGHNESS + np.median([own.roughness for own in peers])
    return _Limits(
        float(np.clip(growth, *GROWTH_LIMITS[::2])),
        float(np.clip(tone, *TONE_LIMITS[::2])),
        float(np.clip(part, *PART_LIMITS[::2])),
        np.median(tones, 0).clip(-MOST_SHARED_TONE, MOST_SHARED_TONE),
    )


def added_up(latest: Change, overall: Change) -> Change:
    """The change since the last sighting, with what has changed since the first, or may have crept up since then."""
    change = latest.also(*overall.kinds)
    creeping = overall.reason == MAY_HAVE_GROWN and not change.kinds
    return replace(change, reason=change.reason or MAY_HAVE_GROWN) if creeping else change


def judge(differences: Sequence[Difference]) -> list[Change]:
    """The change of each lesion of one pair of visits. None has a `diameter_mm`."""
    limits = _limits(differences)
    return [_change(own, limits) for own in differences]
