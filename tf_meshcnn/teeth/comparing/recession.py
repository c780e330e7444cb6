"""How far the gum has drawn back along each crown, measured on the crown registered to itself."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from tf_meshcnn.mesh.core import dots, lengths, unit
from tf_meshcnn.mesh.registration import SIGMAS_PER_MEDIAN
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.teeth.comparing.jaw import GUM, Crown, Jaw
from tf_meshcnn.teeth.comparing.pairing import Match
from tf_meshcnn.teeth.comparing.reading import Reading, Unmeasured

STATIONS = 72  # around the long axis, from the middle of the facial side towards the mesial
ANGLES = np.radians(np.arange(STATIONS) * 360 / STATIONS)
SMOOTHING_STATIONS = 1.0
BESIDE_MM = 0.5  # the surface is looked at this far above and below the margin
AROUND = 8  # samples, at each of those places
BESIDE_SAMPLES = 40  # those within about 0.6 mm; a neighbour among them makes the place a contact
MIDDLE = 1 / 3  # of the crown's width: the middle of a side, in which the deepest place is probed
STEEPEST = 2.0  # a margin that is steeper runs up to a contact, and has no height to speak of
SHORTEST_STRETCH = 8  # stations: 2.5 mm on a premolar
CLEFT_MM = 1.0  # on the validation arches, no outline slips this far in the middle of a side
LEAST_NOISE_MM = 0.25
NOISE_SIGMAS = 3.0
FAINT_FOLD_DEG = 20.0  # where gum meets tooth at less of an angle, the margin is found half as well


@dataclass(frozen=True, eq=False)
class Recession:
    """Positive where more of the tooth is uncovered, along its long axis.

    Attributes:
        facial_mm, lingual_mm: In the middle of each side.
        greatest_mm: The most anywhere on the margin, but for slips of the outline.
        slip_mm: The deepest of those slips, which are too short to be told from a cleft beside a contact.
        stretches: The stations of each stretch that has receded beyond the noise.
        along_mm, noise_mm: (STATIONS,), and NaN where the tooth does not meet gum in both scans.
        before, after: (STATIONS, 3), the two margins on the first scan's crown.
    """

    facial_mm: Reading | Unmeasured
    lingual_mm: Reading | Unmeasured
    greatest_mm: Reading
    slip_mm: float
    stretches: list[np.ndarray]
    along_mm: np.ndarray
    noise_mm: np.ndarray
    before: np.ndarray
    after: np.ndarray


@dataclass(frozen=True, eq=False)
class _Margin:
    """At each station: its place in the crown's own axes, whether it has gum below it, and the fold between the two."""

    points: np.ndarray
    on_gum: np.ndarray
    fold_deg: np.ndarray

    @property
    def slopes(self) -> np.ndarray:
        steps = np.roll(self.points, -1, 0) - np.roll(self.points, 1, 0)
        return np.abs(steps[:, 2]) / np.maximum(lengths(steps[:, :2]), 1e-9)


def own_frame(crown: Crown) -> Frame:
    """To mesial, facial and occlusal, with the long axis through the middle of the margin. It may be mirrored."""
    return Frame(crown.axes.T, crown.margin.mean(0))


def _at_stations(curve: np.ndarray) -> np.ndarray:
    """(STATIONS, 3): where a closed curve crosses each station's half plane, at its lowest. NaN if it does not."""
    ahead = np.roll(curve, -1, 0)
    across = np.c_[np.cos(ANGLES), -np.sin(ANGLES)]
    start = across @ curve[:, :2].T
    end = across @ ahead[:, :2].T
    crossing = (start < 0) != (end < 0)
    points = curve + (start / np.where(crossing, start - end, 1))[..., None] * (ahead - curve)
    crossing &= dots(points[..., :2], np.c_[np.sin(ANGLES), np.cos(ANGLES)][:, None]) > 0
    lowest = np.where(crossing, points[..., 2], np.inf).argmin(1)
    return np.where(crossing.any(1)[:, None], points[np.arange(STATIONS), lowest], np.nan)


def _margin(crown: Crown, jaw: Jaw, to_own: Frame) -> _Margin:
    points = _at_stations(to_own.apply(crown.margin))
    places = np.nan_to_num(points)
    outwards = np.c_[np.sin(ANGLES), np.cos(ANGLES), np.zeros(STATIONS)]
    up = np.array([0, 0, 1])
    above = jaw.surface.tree.query(to_own.undo(places + BESIDE_MM * up), AROUND)[1]
    below = jaw.surface.tree.query(to_own.undo(places + BESIDE_MM * (outwards - up)), AROUND)[1]
    beside = jaw.numbers[jaw.surface.tree.query(to_own.undo(places), BESIDE_SAMPLES)[1]]
    at_contact = ((beside != GUM) & (beside != crown.number)).any(1)
    on_gum = ((jaw.numbers[below] == GUM).mean(1) > 0.5) & ~at_contact & np.isfinite(points[:, 2])
    tooth, gum = (unit(jaw.surface.samples.normals[rows].sum(1)) for rows in (above, below))
    return _Margin(points, on_gum, np.degrees(np.arccos(dots(tooth, gum).clip(-1, 1))))


def _along(before: _Margin, after: _Margin) -> np.ndarray:
    valid = before.on_gum & after.on_gum & (np.minimum(before.slopes, after.slopes) < STEEPEST)
    drops_mm = np.where(valid, before.points[:, 2] - after.points[:, 2], 0)
    sums, counts = gaussian_filter1d(np.array([drops_mm, valid]), SMOOTHING_STATIONS, mode="wrap")
    return np.where(valid, sums / np.maximum(counts, 1e-9), np.nan)


def _in_middle(along_mm: np.ndarray, noise_mm: np.ndarray, middle: np.ndarray) -> Reading | Unmeasured:
    """Where the margin has receded or has a cleft, its deepest place. Elsewhere that would be the worst error."""
    rows = np.flatnonzero(middle & np.isfinite(along_mm))
    if 2 * len(rows) <= middle.sum():
        return Unmeasured("this side does not meet gum in both scans")
    usual_mm = np.median(along_mm[rows])
    deepest_mm = along_mm[rows].max()
    value_mm = deepest_mm if usual_mm > LEAST_NOISE_MM or deepest_mm > CLEFT_MM else usual_mm
    return Reading(float(value_mm), float(np.median(noise_mm[rows])))


def _stretches(receded: np.ndarray, cleft: np.ndarray) -> list[np.ndarray]:
    """The runs of `receded` stations that are longer than a slip of the outline, or hold a `cleft`."""
    order = np.roll(np.arange(STATIONS), -int(receded.argmin()))
    runs = np.split(order, np.flatnonzero(np.diff(receded[order])) + 1)
    return [run for run in runs if receded[run[0]] and (len(run) >= SHORTEST_STRETCH or cleft[run].any())]


def _recession(crown: Crown, before: _Margin, after: _Margin, along_mm: np.ndarray, usual_mm: float) -> Recession:
    faint = np.minimum(before.fold_deg, after.fold_deg) < FAINT_FOLD_DEG
    steepness = np.hypot(1, np.minimum(before.slopes, after.slopes))
    noise_mm = np.where(np.isfinite(along_mm), usual_mm * steepness * (1 + faint), np.nan)
    own = own_frame(crown)
    sideways, facial, _ = before.points.T
    middle = np.abs(sideways - own.apply(crown.centre)[0]) < MIDDLE * crown.tooth.mesiodistal_mm / 2
    receded = along_mm > noise_mm
    stretches = _stretches(receded, middle & (along_mm > CLEFT_MM))
    slipped = receded & ~np.isin(np.arange(STATIONS), np.concatenate([[], *stretches]))
    among = np.concatenate(stretches) if stretches else np.flatnonzero(along_mm <= noise_mm)
    among = among if len(among) else np.flatnonzero(np.isfinite(along_mm))
    greatest = among[along_mm[among].argmax()]
    return Recession(
        facial_mm=_in_middle(along_mm, noise_mm, middle & (facial > 0)),
        lingual_mm=_in_middle(along_mm, noise_mm, middle & (facial < 0)),
        greatest_mm=Reading(float(along_mm[greatest]), float(noise_mm[greatest])),
        slip_mm=float(along_mm[slipped].max(initial=0)),
        stretches=stretches,
        along_mm=along_mm,
        noise_mm=noise_mm,
        before=own.undo(before.points),
        after=own.undo(after.points),
    )


def _usual_noise_mm(drops_mm: np.ndarray) -> float:
    """Outlines err both ways, while a whole mouth's gum may recede or swell. So the lesser side shows the errors."""
    rise_mm, drop_mm = np.nanquantile(drops_mm, [0.25, 0.75]) * [-1, 1]
    return max(LEAST_NOISE_MM, NOISE_SIGMAS * SIGMAS_PER_MEDIAN * float(min(rise_mm, drop_mm)))


def measure_recession(first: Jaw, later: Jaw, matches: Mapping[int, Match]) -> dict[int, Recession | Unmeasured]:
    """For each matched crown, by its first number. The noise comes from all the margins."""
    found: dict[int, Recession | Unmeasured] = {}
    margins = {}
    for number, match in matches.items():
        crown = first.crowns[number]
        other = later.crowns.get(match.number)
        if not other:
            found[number] = Unmeasured("it has no outline in the later scan")
        elif crown.closed or other.closed or not (len(crown.margin) and len(other.margin)):
            found[number] = Unmeasured("a plan's gum is drawn, and not scanned")
        else:
            before = _margin(crown, first, own_frame(crown))
            after = _margin(other, later, match.fit.motion.inverse().then(own_frame(crown)))
            if np.isfinite(along_mm := _along(before, after)).any():
                margins[number] = before, after, along_mm
            else:
                found[number] = Unmeasured("it does not meet gum in both scans")
    if margins:
        usual_mm = _usual_noise_mm(np.concatenate([along_mm for _, _, along_mm in margins.values()]))
        found |= {number: _recession(first.crowns[number], *own, usual_mm) for number, own in margins.items()}
    return found
