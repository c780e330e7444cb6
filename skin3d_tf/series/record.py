"""A person's visits with their tracks, and the step that relates two of the visits."""

from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache, reduce
from hashlib import sha256
from operator import add
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy.spatial import cKDTree

from skin3d_tf.lesions.find import numbered
from skin3d_tf.lesions.lesion import Lesion
from skin3d_tf.lesions.memo import Memo
from skin3d_tf.lesions.second_look import lesions_in_photograph, lesions_on_scan
from skin3d_tf.series.album import Album
from skin3d_tf.series.corrections import Edit
from skin3d_tf.series.history import History
from skin3d_tf.series.numbers import Ledger
from skin3d_tf.skin.images import opened
from skin3d_tf.skin.scans import Capture, Photograph
from skin3d_tf.skin.skins import Skin
from skin3d_tf.tracking.appearance.likeness import darkness_of
from skin3d_tf.tracking.appearance.optics import Optics
from skin3d_tf.tracking.assignment import DUMMY
from skin3d_tf.tracking.link import FIRM_MM, optics_between
from skin3d_tf.tracking.register.pattern import Pattern, pattern_of
from skin3d_tf.tracking.register.warp import OWN_MM, Sites, Warp, completed, scales_of
from skin3d_tf.tracking.stages import THERE, Fates, Link, Method, Pair, Side
from skin3d_tf.visit import Source, Visit
from tf_meshcnn.app.errors import about
from tf_meshcnn.app.identity import digest_of
from tf_meshcnn.mesh.core import Mesh, components, tangent_axes

SCANS_IN_MEMORY = 6
PIXELS_IN_MEMORY = 140e6  # of photographs, each of which takes 6 bytes with its shaven copy


def opener(sources: Sequence[Source] = ()) -> Callable[[Source], Capture]:
    """`Source.open`, which keeps the latest few captures; or more, if all are photographs that are small enough."""
    most = SCANS_IN_MEMORY
    if len(sources) > most and all(source.is_photograph for source in sources):
        most = max(most, int(PIXELS_IN_MEMORY / max(map(_pixels, sources))))
    return lru_cache(most)(Source.open)


def _pixels(photograph: Source) -> int:
    with about(photograph.path), opened(photograph.path) as image:
        return image.width * image.height


def digest_of_warp(warp: Warp) -> str:
    return sha256(warp.points.tobytes() + warp.reach.tobytes()).hexdigest()


@dataclass
class Series:
    """Captures with their tracks. Each is related to the others as a visit of its own; the `album` groups them by day.

    Each list but `edits` has an entry for each capture.

    Attributes:
        method: The stages that it is made with.
        memo: Work that is kept for a later run.
        open: Gives a visit's scan, of which only the latest few stay in memory.
        visits: Their lesions include those that a second look or a person added.
        identities: Of the scans' content, by which corrections name them.
        templates: The fits in millimetres, each made to agree with the one before; None for a part or a photograph.
        history: The tracks.
        related: How much larger the later visit is, for each pair (earlier, later) that shares skin.
        edits: The corrections that belong to it.
        ledger: The numbers that its lesions have, or have had.
        album: Which captures are of one visit.
        overlaps: Where a visit has several captures: the warp of each pair that shares skin. No others are related.
        close_ups: The related pairs that are aligned on one lesion alone.
        aligned_by_hand: Those whose overlap follows from points that a person placed, or lesions that they joined.
    """

    method: Method
    memo: Memo
    open: Callable[[Source], Capture] = field(default_factory=opener)
    visits: list[Visit] = field(default_factory=list)
    identities: list[str] = field(default_factory=list)
    templates: list[Mesh | None] = field(default_factory=list)
    history: History = field(default_factory=History)
    related: dict[tuple[int, int], float] = field(default_factory=dict)
    edits: list[Edit] = field(default_factory=list)
    ledger: Ledger = field(default_factory=Ledger)
    album: Album = field(default_factory=Album)
    overlaps: dict[tuple[int, int], Warp] = field(default_factory=dict)
    close_ups: frozenset[tuple[int, int]] = frozenset()
    aligned_by_hand: frozenset[tuple[int, int]] = frozenset()
    _fit_keys: list[object] = field(default_factory=list)
    _patterns: MutableMapping[Visit, Pattern] = field(default_factory=WeakKeyDictionary)

    @property
    def visit_of(self) -> list[int]:
        """Each capture's visit."""
        return self.album.visit_of or list(range(len(self.visits)))

    def of_its_visit(self, index: int) -> range:
        """The captures of one visit with this one."""
        first = self.visit_of.index(self.visit_of[index])
        return range(first, first + self.visit_of.count(self.visit_of[index]))

    def scan(self, index: int) -> Capture:
        return self.open(self.visits[index].source)

    def skin(self, index: int) -> Skin:
        return self.visits[index].skin(self.scan(index))

    def skin_key(self, index: int) -> tuple[str, str]:
        """All that a visit's skin depends on, for the memo."""
        return self.identities[index], self.visits[index].units

    def kept(self, index: int) -> Visit:
        """A visit without the lesions that a person has removed."""
        visit = self.visits[index]
        members = self.history.visits[index].members
        kept = np.sort(members[members != DUMMY])
        return replace(visit, lesions=[visit.lesions[k] for k in kept], normals=visit.normals[kept])

    def number_tracks(self) -> list[int]:
        """Each track's number. Those that have none yet are entered in the ledger."""
        numbers, self.ledger = self.ledger.numbered(self.visits, self.identities, self.history.members)
        return numbers

    def number_lesions(self) -> None:
        """In a series of one, a lesion's id is its track's number, unless a person's table names it."""
        (visit,) = self.visits
        ids = dict(zip(self.history.members[0].tolist(), map(str, self.number_tracks())))
        if not visit.source.lesions:
            lesions = [replace(lesion, id=ids.get(index, "")) for index, lesion in enumerate(visit.lesions)]
            self.visits[0] = replace(visit, lesions=lesions)

    def add(self, visit: Visit) -> None:
        """Append a visit, whose lesions each begin a track."""
        scan = self.open(visit.source)
        twins = sum(scan.identity in identity for identity in self.identities)  # the same file, given again
        self.identities.append(f"{scan.shape_identity}/{scan.identity}/{twins}")
        self.visits.append(visit)
        self.templates.append(self._agreed_template(visit, scan))
        self.history.add_visit()
        self.history.begin(-1, np.arange(len(visit.lesions)), visit.sites)

    def _agreed_template(self, visit: Visit, scan: Capture) -> Mesh | None:
        if not visit.fit:
            return None
        own = visit.fit.mesh.moved(visit.fit.vertices * visit.mm_per_unit)
        earlier = [template for template in self.templates if template]
        self._fit_keys.append((scan.shape_identity, visit.units))
        if not earlier:
            return own
        inputs = self.method.identity, self._fit_keys
        return own.moved(self.memo.get("templates", inputs, lambda: self.method.agree(own, earlier[-1]).vertices))

    def spots(self, visit: Visit) -> tuple[Sites, np.ndarray]:
        """A visit's spots, and their darkness."""
        scan = self.open(visit.source)

        def find() -> list[np.ndarray]:
            skin = visit.skin(scan)
            points, darkness = skin.spots()
            return [points, skin.normals(points), darkness]

        points, normals, darkness = self.memo.get("spots", (scan.identity, visit.units), find)
        return Sites(points, normals), darkness

    def _pattern(self, visit: Visit) -> Pattern:
        if visit not in self._patterns:
            spots, darkness = self.spots(visit)
            measured = darkness_of(visit.lesions)
            self._patterns[visit] = pattern_of(spots, darkness, visit.sites, visit.diameters_mm, measured)
        return self._patterns[visit]

    def side_of(self, visit: Visit) -> Side:
        """A capture as the stages take it, even before it is appended: without a template or an open lesion."""
        lists = visit.lesions, visit.sites, visit.diameters_mm, np.empty(0, int)
        skin = visit.skin(self.open(visit.source))
        return Side(skin, lambda: self._pattern(visit), visit.fit, None, *lists, visit.scaled)

    def _side(self, index: int, open_lesions: np.ndarray) -> Side:
        return replace(self.side_of(self.visits[index]), template=self.templates[index], open=open_lesions)

    def _anchors(self, earlier: int, later: int) -> Warp:
        """The tracks that are firmly placed at two visits. Their own axes tell how the skin around them has moved."""
        before = self.history.visits[earlier]
        after = self.history.visits[later]
        firm = before.sighted & after.sighted & (np.maximum(before.spread, after.spread) < FIRM_MM)
        before = before[firm]
        after = after[firm]
        images = tangent_axes(before.normals) @ np.linalg.pinv(before.axes) @ after.axes
        return Warp(before.points, before.normals, after.points, completed(before, images, after.normals)[0])

    def _link(self, earlier: int, later: int, tracks: list[np.ndarray], anchors: Warp | None) -> Link:
        members = self.history.members[[earlier, later]]
        known = members.T[(members != DUMMY).all(0)]
        overlap = self.overlaps.get((earlier, later))
        visits_apart = self.visit_of[later] - self.visit_of[earlier]
        among_others = self.album.has_several and (earlier, later) not in self.aligned_by_hand
        asked = [own[chosen] for own, chosen in zip(members, tracks)]

        def compute() -> dict[str, Any]:
            sides = self._side(earlier, asked[0]), self._side(later, asked[1])
            pair = Pair(*sides, known, visits_apart <= 1, anchors, overlap, among_others)
            return asdict(self.method.link(pair))

        fits = self._fit_keys[: sum(map(bool, self.templates[: later + 1]))]
        sides = [
            (
                self.skin_key(index),
                self.visits[index].points.tolist(),
                self.visits[index].diameters_mm.tolist(),
                own.tolist(),
            )
            for index, own in zip((earlier, later), asked)
        ]
        inputs = (
            self.method.identity,
            digest_of(fits),
            sides,
            known.tolist(),
            visits_apart,
            among_others,
            overlap and digest_of_warp(overlap),
        )
        kept = self.memo.get("links", inputs, compute)
        return Link(**kept | {way: Fates(**kept[way]) for way in ("forward", "backward")})

    def optics(self, earlier: int, later: int, sites: Sites) -> Optics:
        """How the later of two captures that overlap shows the skin at some sites of the earlier."""
        overlap = self.overlaps[earlier, later]
        pair = self.skin_key(earlier), self.skin_key(later), digest_of_warp(overlap)

        def measure(rows: list[int]) -> list[dict[str, Any]]:
            first, second = (self._side(index, np.empty(0, int)) for index in (earlier, later))
            found = optics_between(first, second, overlap, from_any_side=True).forward(sites[np.array(rows)])
            return [vars(found[row : row + 1]) for row in range(len(rows))]

        kept = self.memo.each("optics", [(pair, point) for point in sites.points.tolist()], measure)
        return reduce(add, (Optics(**own) for own in kept))

    def list_lesions(
        self, index: int, points_mm: np.ndarray, diameters_mm: list[float | None], found_by: str
    ) -> np.ndarray:
        """Measure further lesions at these points of a visit. Returns their indices there."""
        visit = self.visits[index]
        scan = self.scan(index)
        points = points_mm / visit.mm_per_unit

        def measure() -> list[Lesion]:
            if isinstance(scan, Photograph):
                return lesions_in_photograph(
                    scan, visit.mm_per_unit, points, diameters_mm, found_by, scaled=visit.scaled
                )
            return lesions_on_scan(scan, visit.mm_per_unit, points, diameters_mm, found_by)

        inputs = self.skin_key(index), visit.scaled, points.tolist(), diameters_mm, found_by
        self.visits[index] = visit.with_lesions(
            numbered(self.memo.lesions("added", inputs, measure), visit.lesions), scan
        )
        return np.arange(len(visit.lesions), len(visit.lesions) + len(points))

    def _second_look(self, seen_at: int, asked_at: int, tracks: np.ndarray, fates: Fates) -> None:
        """List the lesions that the skin shows and the detector passed over. A person's own list gets no additions."""
        visit = self.visits[asked_at]
        unlisted = cKDTree(visit.sites.points).query(fates.points)[0] > OWN_MM
        found = np.flatnonzero((fates.verdicts == THERE) & (fates.partners == DUMMY) & unlisted)
        found = np.delete(found, cKDTree(fates.points[found]).query_pairs(OWN_MM, output_type="ndarray")[:, 1])
        if visit.source.lesions or not len(found):
            return
        seen = self.history.visits[seen_at].members[tracks[found]]
        diameters_mm = self.visits[seen_at].diameters_mm[seen] * scales_of(fates.maps[found])
        points = self.skin(asked_at).closest(fates.points[found])
        lesions = self.list_lesions(asked_at, points, diameters_mm.tolist(), "second look")
        self.history.sight(asked_at, tracks[found], lesions, self.visits[asked_at].sites[lesions])

    def connect(self, earlier: int, later: int, only: np.ndarray | None = None) -> None:
        """Ask each of two visits about the other's lesions, or about `only` some tracks, where that is still open."""
        whole_bodies = self.templates[earlier] and self.templates[later]
        if self.album.has_several and not whole_bodies and (earlier, later) not in self.overlaps:
            return
        history = self.history
        ways = (earlier, later), (later, earlier)
        tracks = [history.open_tracks(*way) for way in ways]
        if only is not None:
            tracks = [np.intersect1d(own, only) for own in tracks]
        already_related = only is not None or any(later in pair for pair in self.related)
        if already_related and not any(map(len, tracks)):
            return
        link = self._link(earlier, later, tracks, None if only is None else self._anchors(earlier, later))
        if link.shares_skin and (only is None or (earlier, later) not in self.related):
            self.related[earlier, later] = link.scale
        if link.close_ups and only is None and (link.forward.partners != DUMMY).any():
            self.close_ups |= {(earlier, later)}
        for way, own, fates in zip(ways, tracks, (link.forward, link.backward)):
            history.expect(*way, own, fates)
            self._second_look(*way, own, fates)
        matched = link.forward.partners != DUMMY
        partners = [history.track_of(later, partner) for partner in link.forward.partners[matched]]
        history.merge(tracks[0][matched], np.array(partners, int), later)

    @property
    def strangers(self) -> list[int]:
        """The visits to which no shared skin leads from the first."""
        pairs = np.array(self.visit_of)[np.array([*self.related, *self.overlaps], int).reshape(-1, 2)]
        groups = components(pairs, self.visit_of[-1] + 1)
        return np.flatnonzero(groups != groups[0]).tolist()

    @property
    def scales(self) -> np.ndarray:
        """Each visit's size over the first's, as its skin shows it. NaN where no shared skin leads to it."""
        scales = np.r_[1, np.full(len(self.visits) - 1, np.nan)]
        for _ in self.visits:
            for (earlier, later), ratio in self.related.items():
                if np.isnan(scales[later]):
                    scales[later] = scales[earlier] * ratio
                elif np.isnan(scales[earlier]):
                    scales[earlier] = scales[later] / ratio
        return scales
