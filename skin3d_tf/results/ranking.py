"""What deserves a look first: by change, and by how unlike the person's other lesions one is. It is no risk score."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.lesions.lesion import Lesion
from skin3d_tf.tracking.appearance.likeness import SIZE_NOISE, looks
from skin3d_tf.tracking.appearance.obstacles import OUT_OF_VIEW
from skin3d_tf.tracking.appearance.verdict import MAY_HAVE_GROWN
from skin3d_tf.tracks import UNCERTAIN_BELOW, Sighting, Track

# The states, and the group in which each is listed.
URGENCY = {
    **{"new": 0, "changed": 0},
    **{"not compared": 1, "uncertain": 1, "vanished": 1},
    **{"unseen": 2, "baseline": 2, "stable": 2},
    "excised": 3,
}
SHAPE_NOISE = {"irregularity": 0.15, "asymmetry": 0.06}  # between two sightings of one lesion
PEERS = 3  # a lesion is compared with this many of the others: those most like it
COLOUR_STEP = 10.0  # a CIELAB distance that ranks as a change of size by its noise does
NEW_STEPS = 3.0  # a new lesion ranks as one that grew by a half
SUSPECT_STEPS = 2.0  # one that was not compared ranks among the changed, if its measures differ by this much noise


def latest_lesion(track: Track) -> Lesion:
    return next(seen.lesion for seen in reversed(track) if seen.lesion)


def _concerns(seen: Sighting, is_last: bool) -> set[str]:
    """The states that need a look, of those that one sighting gives."""
    doubtful = (seen.assumed or seen.confidence < UNCERTAIN_BELOW) and bool(seen.lesion or is_last)
    holds = {
        "new": seen.status == "new",
        "changed": bool(seen.change.kinds),
        "not compared": bool(seen.not_compared),
        "uncertain": doubtful and seen.status != "vanished",
        "vanished": is_last and seen.status == "vanished",
    }
    return {state for state in holds if holds[state]}


def _since_confirmed(track: Track) -> Track:
    """The latest sighting, and those before it for which no earlier confirmation vouches."""
    vouched = max((index + 1 for index, seen in enumerate(track[:-1]) if seen.confirmed), default=0)
    return track[vouched:]


def state_of(track: Track) -> str:
    """What a reader should know first about a track. It is "stable" only if it was compared, and found the same.

    A state that needs a look lasts through later visits, until a person has confirmed that sighting or a later one.
    """
    last = track[-1]
    if latest_lesion(track).excised:
        return "excised"
    concerns = {state for seen in _since_confirmed(track) for state in _concerns(seen, seen is last)}
    settled = "stable" if last.status == "matched" else last.status or "baseline"
    return next((state for state in URGENCY if state in concerns), settled)


def needs_look(track: Track) -> bool:
    """Whether a person has yet to look at it. A confirmation vouches for the visits up to the one confirmed."""
    return URGENCY[state_of(track)] < URGENCY["stable"] and not track[-1].confirmed


def reason_of(track: Track) -> str:
    """Why it was not compared, at the latest visit where that still matters, unless it may have grown. Else empty."""
    reasons = [seen.not_compared for seen in reversed(_since_confirmed(track))]
    return MAY_HAVE_GROWN if MAY_HAVE_GROWN in reasons else next(filter(None, reasons), "")


def tally(tracks: Sequence[Track]) -> str:
    counts = Counter(map(state_of, tracks))
    return f"{len(tracks)} lesions" + "".join(f", {counts[state]} {state}" for state in URGENCY if counts[state])


def doubts(tracks: Sequence[Track]) -> int:
    """How many tracks need a look."""
    return sum(map(needs_look, tracks))


def unlikeness(lesions: Sequence[Lesion]) -> np.ndarray:
    """How far each lesion is from its nearest peers in size, colour and shape, in units of measuring noise.

    A person may have several usual kinds, such as freckles and moles, so the distance is not from one average. It is
    NaN for a lesion without measures, and for all if there are too few.
    """
    shapes = [[lesion.measures.get(name, np.nan) / noise for name, noise in SHAPE_NOISE.items()] for lesion in lesions]
    traits = np.c_[looks(list(lesions)), np.reshape(shapes, (-1, len(SHAPE_NOISE)))]
    for row, lesion in zip(traits, lesions):
        if np.isnan(row[0]) and lesion.box and lesion.measures:  # a photograph without a scale
            row[0] = np.log(np.prod(np.subtract(lesion.box[2:], lesion.box[:2]))) / 2 / SIZE_NOISE
    measured = np.isfinite(traits).any(1)
    distances = np.full(len(lesions), np.nan)
    if measured.sum() > PEERS + 1:
        traits = traits[measured][:, np.isfinite(traits).any(0)]
        traits = np.where(np.isnan(traits), np.nanmedian(traits, 0), traits)
        distances[measured] = cKDTree(traits).query(traits, PEERS + 1)[0][:, 1:].mean(1)
    return distances


def track_unlikeness(tracks: Sequence[Track]) -> np.ndarray:
    """Each track's `unlikeness` among the lesions of the visit that last showed it."""
    values = np.full(len(tracks), np.nan)
    for sightings in zip(*tracks):
        seen = {number: one.lesion for number, one in enumerate(sightings) if one.lesion}
        values[list(seen)] = unlikeness(list(seen.values()))
    return values


def _size_steps(before: Sighting, after: Sighting) -> float:
    """Without a scale, the outlines on the aligned crops tell."""
    sizes = [before.diameter_mm, after.diameter_mm]
    if not all(sizes):
        outlines = [seen.crop.outline if seen.crop else [] for seen in (before, after)]
        sizes = [np.sqrt(cv2.contourArea(np.array(own, "f4"))) if own else None for own in outlines]
    return abs(np.log(sizes[1] / sizes[0])) / SIZE_NOISE if sizes[0] and sizes[1] else 0.0


def _measured_steps(before: Sighting, after: Sighting) -> float:
    """How far the size or the colour of two sightings differs, each measured alone, in units of measuring noise."""
    colours = looks([seen.lesion for seen in (before, after) if seen.lesion])[:, 1:]
    return max(_size_steps(before, after), float(np.nan_to_num(np.abs(colours[1] - colours[0]).mean())))


def _uncompared_steps(track: Track) -> float:
    sighted = [seen for seen in track if seen.lesion]
    whole = (pair for pair in pairwise(sighted) if pair[1].not_compared not in ("", OUT_OF_VIEW))  # a part is no size
    return max((_measured_steps(*pair) for pair in whole), default=0.0)


def _change_steps(track: Track) -> float:
    """Its largest change, in units of what goes unreported."""
    steps = [NEW_STEPS if state_of(track) == "new" else _uncompared_steps(track)]
    for change in (change for seen in track if seen.change.kinds for change in (seen.change, seen.since_first)):
        steps.append(abs(np.log(change.ratio or 1)) / SIZE_NOISE + (change.colour or 0) / COLOUR_STEP)
    return max(steps)


def _group(track: Track) -> int:
    state = state_of(track)
    suspect = state == "not compared" and _uncompared_steps(track) > SUSPECT_STEPS
    return URGENCY["changed" if suspect else state]


def order_of(tracks: Sequence[Track], unlike: np.ndarray) -> list[int]:
    """The tracks' indices, with the one to look at first in front. `unlike` is their `track_unlikeness`."""
    weights = [_change_steps(track) + np.nan_to_num(own) for track, own in zip(tracks, unlike)]
    return sorted(range(len(tracks)), key=lambda k: (_group(tracks[k]), -weights[k]))
