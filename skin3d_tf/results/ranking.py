"""What deserves a look first: by change, and by how unlike the person's other lesions one is. It is no risk score."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.lesions.lesion import Lesion
from skin3d_tf.tracking.appearance.change import COLOUR_NOISE, STRETCH_SEEN
from skin3d_tf.tracking.appearance.likeness import looks
from skin3d_tf.tracks import UNCERTAIN_BELOW, Track

# The states, and the group in which each is listed.
URGENCY = {"new": 0, "changed": 0, "uncertain": 1, "vanished": 1, "unseen": 2, "baseline": 2, "stable": 2, "excised": 3}
SHAPE_NOISE = {"irregularity": 0.15, "asymmetry": 0.06}  # between two sightings of one lesion
PEERS = 3  # a lesion is compared with this many of the others: those most like it
NEW_STEPS = 3.0  # a new lesion ranks as one that grew by a half


def latest_lesion(track: Track) -> Lesion:
    return next(seen.lesion for seen in reversed(track) if seen.lesion)


def state_of(track: Track) -> str:
    """What a reader should know first about a track, as of the latest visit."""
    last = track[-1]
    if any(seen.excised for seen in track) and (last.excised or not last.lesion):
        return "excised"
    if last.status == "new":
        return "new"
    if any(seen.change.kinds for seen in track):
        return "changed"
    if last.status != "vanished" and any(
        seen.confidence < UNCERTAIN_BELOW for seen in track if seen.lesion or seen is last
    ):
        return "uncertain"
    return "stable" if last.status == "matched" else last.status or "baseline"


def tally(tracks: Sequence[Track]) -> str:
    counts = Counter(map(state_of, tracks))
    return f"{len(tracks)} lesions" + "".join(f", {counts[state]} {state}" for state in URGENCY if counts[state])


def doubts(tracks: Sequence[Track]) -> int:
    """How many tracks need a look."""
    return sum(URGENCY[state_of(track)] < URGENCY["stable"] and not track[-1].confirmed for track in tracks)


def unlikeness(lesions: Sequence[Lesion]) -> np.ndarray:
    """How far each lesion is from its nearest peers in size, colour and shape, in units of measuring noise.

    A person may have several usual kinds, such as freckles and moles, so the distance is not from one average. It is
    NaN for a lesion without measures, and for all if there are too few.
    """
    shapes = [[lesion.measures.get(name, np.nan) / noise for name, noise in SHAPE_NOISE.items()] for lesion in lesions]
    traits = np.c_[looks(list(lesions)), np.reshape(shapes, (-1, len(SHAPE_NOISE)))]
    for row, lesion in zip(traits, lesions):
        if np.isnan(row[0]) and lesion.box and lesion.measures:  # a photograph without a scale
            row[0] = np.log(np.prod(np.subtract(lesion.box[2:], lesion.box[:2]))) / 2 / STRETCH_SEEN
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


def _change_steps(track: Track) -> float:
    """Its largest change, in units of what goes unreported."""
    steps = [NEW_STEPS] if track[-1].status == "new" else [0.0]
    for change in (change for seen in track if seen.change.kinds for change in (seen.change, seen.since_first)):
        steps.append(abs(np.log(change.ratio or 1)) / STRETCH_SEEN + (change.colour or 0) / (2 * COLOUR_NOISE))
    return max(steps)


def order_of(tracks: Sequence[Track], unlike: np.ndarray) -> list[int]:
    """The tracks' indices, with the one to look at first in front. `unlike` is their `track_unlikeness`."""
    weights = [_change_steps(track) + np.nan_to_num(own) for track, own in zip(tracks, unlike)]
    return sorted(range(len(tracks)), key=lambda k: (URGENCY[state_of(tracks[k])], -weights[k]))
