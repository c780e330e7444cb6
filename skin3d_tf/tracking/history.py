"""Tracks over any number of visits. A track's number is the order in which it began, so later visits keep it."""

from dataclasses import dataclass, field

import numpy as np

from skin3d_tf.body.places import Places, concatenate
from skin3d_tf.tracking.assignment import DUMMY
from skin3d_tf.tracking.matching import TURNOVER, Match

RETURNING = 0.3  # the chance that a lesion which the last visit lacked is there at this one


@dataclass
class History:
    """Each list has one entry per visit, and each entry one value per track.

    members: the track's lesion at that visit, or `DUMMY`. places: where it is, or would be, on that visit's template.
    confidence: of the match, or of there being none.
    """

    members: list[np.ndarray] = field(default_factory=list)
    places: list[Places] = field(default_factory=list)
    confidence: list[np.ndarray] = field(default_factory=list)

    @property
    def present(self) -> np.ndarray:
        """Each track's chance of being among the next visit's lesions."""
        return np.where(self.members[-1] == DUMMY, RETURNING, 1 - TURNOVER)

    def last_sightings(self) -> list[tuple[int, int]]:
        """Each track's latest (visit, lesion)."""
        table = np.array(self.members)
        visits = len(table) - 1 - (table[::-1] != DUMMY).argmax(0)
        return list(zip(visits.tolist(), table[visits, np.arange(table.shape[1])].tolist()))

    def begin(self, places: Places) -> None:
        self.members, self.places, self.confidence = [np.arange(len(places))], [places], [np.ones(len(places))]

    def _add_tracks(self, places: Places) -> None:
        """Tracks that no visit so far has a lesion for."""
        self.members = [np.r_[members, np.full(len(places), DUMMY)] for members in self.members]
        self.places = [concatenate([known, places]) for known in self.places]
        self.confidence = [np.r_[known, np.ones(len(places))] for known in self.confidence]

    def add_late_find(self, lesion: int, place: Places, track: int | None) -> None:
        """A lesion of the latest visit that a second look found. It fills a gap in `track`, or begins a track."""
        if track is None:
            track = len(self.members[-1])
            self._add_tracks(place)
        self.members[-1][track] = lesion
        self.places[-1].faces[track], self.places[-1].weights[track] = place.faces[0], place.weights[0]

    def extend(self, later: Places, found: Match, origins: Places) -> None:
        """Add a visit. `origins` says where each of its lesions would have been at the visit before."""
        fresh, matched = np.setdiff1d(np.arange(len(later)), found.partners), found.partners != DUMMY
        both = concatenate([later, found.expected])
        places = both[np.r_[np.where(matched, found.partners, len(later) + np.arange(len(matched))), fresh]]
        self._add_tracks(origins[fresh])
        self.members.append(np.r_[found.partners, fresh])
        self.places.append(places)
        self.confidence.append(np.r_[found.confidence, found.alone[fresh]])


def statuses(found: np.ndarray, shown: np.ndarray) -> list[str | None]:
    """One track's status at each visit, None before its first sighting.

    found: whether it was found there; shown: whether that scan shows its skin. A lesion that turns up again had not
    vanished, so a visit that missed it counts as not having seen it.
    """
    first, last = np.flatnonzero(found)[[0, -1]]
    names: list[str | None] = [
        "matched" if hit else "vanished" if seen and k > last else "unseen"
        for k, (hit, seen) in enumerate(zip(found, shown))
    ]
    names[: first + 1] = [*[None] * first, "new" if shown[:first].any() else "baseline"]
    return names
