"""Tracks over any number of visits, in the order in which they began. `numbers` gives the numbers that people see."""

from dataclasses import dataclass, field

import numpy as np

from skin3d_tf.tracking.assignment import DUMMY
from skin3d_tf.tracking.register.warp import Sites
from skin3d_tf.tracking.stages import ABSENT, UNSEEN, Fates
from tf_meshcnn.mesh.core import tangent_axes
from tf_meshcnn.mesh.rigid import nearest_orthogonal


@dataclass(frozen=True, eq=False)
class Entries(Sites):
    """Tracks at one visit: where each is or would be, in that visit's millimetres, give or take `spread`.

    Attributes:
        axes: (k, 2, 3), where a track's own two axes lie. Patches along them are aligned, and at one scale.
        members: The track's lesion at this visit, or `DUMMY`.
        absent: Whether the visit shows the track's skin without it.
        confidence: Of the match, or of there being none.
        blur: As `Optics.blur`, in the track's own lengths, against the visit that began it.
        gain: As `Optics.gain`, likewise.
    """

    axes: np.ndarray
    spread: np.ndarray
    members: np.ndarray
    absent: np.ndarray
    confidence: np.ndarray
    blur: np.ndarray
    gain: np.ndarray

    @classmethod
    def unknown(cls, count: int) -> "Entries":
        nowhere = np.zeros((count, 3)), np.zeros((count, 3)), np.zeros((count, 2, 3)), np.full(count, np.inf)
        unseen = np.full(count, DUMMY), np.zeros(count, bool), np.ones(count)
        return cls(*nowhere, *unseen, blur=np.zeros(count), gain=np.ones(count))

    @property
    def sighted(self) -> np.ndarray:
        return self.members != DUMMY

    @property
    def scales(self) -> np.ndarray:
        """The visit's millimetres in one of the track's."""
        return np.sqrt(np.linalg.norm(np.cross(self.axes[:, 0], self.axes[:, 1]), axis=1))


@dataclass
class History:
    """`visits` has the entries of every track at each visit. A track without sightings awaits `drop_empty`."""

    visits: list[Entries] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.visits[0]) if self.visits else 0

    @property
    def members(self) -> np.ndarray:
        """(visits, tracks): each track's lesion at each visit, or `DUMMY`."""
        return np.array([entries.members for entries in self.visits])

    def add_visit(self) -> None:
        self.visits.append(Entries.unknown(len(self)))

    def add_tracks(self, count: int) -> np.ndarray:
        """Tracks of which nothing is known yet."""
        self.visits = [entries + Entries.unknown(count) for entries in self.visits]
        return np.arange(len(self) - count, len(self))

    def begin(self, visit: int, lesions: np.ndarray, sites: Sites) -> None:
        """Give each of a visit's `lesions`, which lie at `sites`, a track of its own."""
        tracks = self.add_tracks(len(lesions))
        self.visits[visit].axes[tracks] = tangent_axes(sites.normals)
        self.visits[visit].spread[tracks] = 0
        self.sight(visit, tracks, lesions, sites)

    def sight(self, visit: int, tracks: np.ndarray, lesions: np.ndarray, sites: Sites) -> None:
        entries = self.visits[visit]
        entries.members[tracks] = lesions
        entries.absent[tracks] = False
        entries.points[tracks] = sites.points
        entries.normals[tracks] = sites.normals

    def open_tracks(self, seen_at: int, asked_at: int) -> np.ndarray:
        """The tracks with a lesion at one visit, of which the other has said nothing yet."""
        asked = self.visits[asked_at]
        return np.flatnonzero(self.visits[seen_at].sighted & ~asked.sighted & ~asked.absent)

    def expect(self, seen_at: int, asked_at: int, tracks: np.ndarray, fates: Fates) -> None:
        """Enter where tracks would be at another visit, and which are not there."""
        informative = (fates.verdicts != UNSEEN) | (fates.spread < self.visits[asked_at].spread[tracks])
        tracks = tracks[informative]
        fates = fates[informative]
        seen = self.visits[seen_at][tracks]
        self.visits[asked_at][tracks] = Entries(
            points=fates.points,
            normals=fates.normals,
            axes=seen.axes @ fates.maps,
            spread=fates.spread,
            members=np.full(len(tracks), DUMMY),
            absent=fates.verdicts == ABSENT,
            confidence=fates.confidence,
            blur=seen.blur + fates.blur / seen.scales**2,
            gain=seen.gain * fates.gain,
        )

    def _rebase(self, tracks: np.ndarray, onto: np.ndarray, visit: int) -> None:
        """Turn and scale some tracks' own axes and optics, so that they agree with others' at a visit."""
        at = self.visits[visit]
        placed = np.isfinite(at.spread[tracks] + at.spread[onto])
        tracks = tracks[placed]
        own, other = at[tracks], at[onto[placed]]
        turns = nearest_orthogonal(other.axes @ np.linalg.pinv(own.axes))
        changes = turns * (other.scales / own.scales)[:, None, None]
        for entries in self.visits:
            entries.axes[tracks] = changes @ entries.axes[tracks]
            entries.blur[tracks] += other.blur - own.blur
            entries.gain[tracks] *= other.gain / own.gain

    def merge(self, tracks: np.ndarray, others: np.ndarray, visit: int) -> None:
        """Take other tracks into those that expect their lesions at `visit`, unless some visit has a lesion for both.

        No track may be named twice.
        """
        sighted = self.members != DUMMY
        apart = ~(sighted[:, tracks] & sighted[:, others]).any(0)
        keep = tracks[apart]
        lose = others[apart]
        self._rebase(lose, keep, visit)
        for index, entries in enumerate(self.visits):
            if index == visit:
                self.sight(visit, keep, entries.members[lose], entries[lose])
            else:
                better_placed = entries.spread[lose] < np.inf if index > visit else entries.spread[keep] == np.inf
                taken = ~sighted[index, keep] & (sighted[index, lose] | better_placed)
                entries[keep[taken]] = entries[lose[taken]]
            entries.members[lose] = DUMMY

    def unite(self, track: int, other: int, visit: int) -> None:
        """As `merge`, for two that were asked about already. Bare skin that was found for either holds for both."""
        bare = [(entries, own) for entries in self.visits for own in (other, track) if entries.absent[own]]
        kept = [(entries, entries[np.array([own])]) for entries, own in bare]
        self.merge(np.array([track]), np.array([other]), visit)
        for entries, entry in kept:
            if entries.members[track] == DUMMY:
                entries[np.array([track])] = entry

    def part(self, track: int, visit: int, confidence: float = 1.0) -> int:
        """Give a track's sightings from `visit` on to a new track, which is returned.

        With a `confidence` of 1 each lacks the other's. With less, it is only unknown where each is at those visits.
        """
        (other,) = self.add_tracks(1)
        for index, entries in enumerate(self.visits):
            entries[np.array([other])] = entries[np.array([track])]
            loser = other if index < visit else track
            entries.absent[loser] = confidence == 1 and (entries.absent[loser] or entries.members[loser] != DUMMY)
            entries.members[loser] = DUMMY
            entries.confidence[loser] = confidence
        self.visits[visit].confidence[other] = 1
        return int(other)

    def track_of(self, visit: int, lesion: int) -> int:
        return int(np.flatnonzero(self.visits[visit].members == lesion)[0])

    def drop_empty(self) -> None:
        kept = (self.members != DUMMY).any(0)
        self.visits = [entries[kept] for entries in self.visits]


def statuses(found: np.ndarray, absent: np.ndarray) -> list[str | None]:
    """One track's status at each visit, None before its first sighting.

    found: whether it was found there; absent: whether that visit shows its skin without it. A lesion that turns up
    again had not vanished, so a visit that missed it counts as not having seen it.
    """
    first, last = np.flatnonzero(found)[[0, -1]]
    names: list[str | None] = [
        "matched" if hit else "vanished" if lacking and k > last else "unseen"
        for k, (hit, lacking) in enumerate(zip(found, absent))
    ]
    names[: first + 1] = [*[None] * first, "new" if absent[:first].any() else "baseline"]
    return names
