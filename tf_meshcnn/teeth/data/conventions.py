"""Tell how a tool numbered the teeth, from where its labels lie on the arch.

The same small integers mean other teeth in other tools, and a file never says which. So every known convention is
tried, and the one is taken under which the teeth have their typical places and sizes.
"""

from dataclasses import dataclass

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.core import Mesh, sum_by, unit
from tf_meshcnn.mesh.rigid import best_rotation
from tf_meshcnn.mesh.winding import bulge
from tf_meshcnn.teeth import fdi

UNIVERSAL_GUM = 33  # as 3D Slicer's DentalModelSeg writes it

# Medians over 3D-IOSSeg's training arches, from the central incisor backwards. The third molar is extrapolated.
# A crown's distance from the midline, its distance behind the central incisors, and the root of its area, in mm.
TYPICAL_MM = {
    "upper": np.array(
        [
            [4.3, 11.4, 17.0, 19.7, 22.3, 24.1, 27.4, 29.8],
            [0.0, 3.1, 8.0, 15.3, 22.2, 30.7, 40.0, 49.5],
            [12.4, 10.6, 11.5, 12.1, 11.3, 14.4, 13.3, 12.6],
        ]
    ),
    "lower": np.array(
        [
            [2.7, 8.0, 13.5, 17.3, 19.8, 22.4, 24.9, 26.7],
            [0.0, 1.4, 4.5, 10.5, 17.5, 26.5, 37.0, 46.5],
            [9.5, 10.0, 11.0, 11.1, 11.2, 14.5, 13.4, 12.7],
        ]
    ),
}
# How far real arches stray from those, and how sure a choice must be. Tried on the same arches and their halves.
PLACE_SPREAD_MM = 2.0
SIZE_SPREAD = 0.08
TILT_SPREAD_MM = 8.0
CLEAR_LEAD = 4.0
DOUBT = 0.5  # the further lead needed for each unit of misfit that the best reading has
UP_LEVER_MM = 40.0  # the crowns' direction counts as a point this far above the arch, so that a mirror image misfits


@dataclass(frozen=True)
class _Crowns:
    """Each label's centre (k, 3) and root of area (k,), and the direction in which the crowns point."""

    centres: np.ndarray
    sizes: np.ndarray
    up: np.ndarray

    @property
    def in_a_line(self) -> bool:
        """True of a legend or a test card, and never of three real teeth."""
        extents = np.linalg.svd(self.centres - self.centres.mean(0), compute_uv=False)
        return len(extents) < 3 or extents[1] <= 1e-6 * extents[0]


def _measure(mesh: Mesh, place: np.ndarray, count: int) -> _Crowns:
    """`place` is each face's crown, or -1 for gum."""
    teeth = Mesh(mesh.vertices, mesh.faces[place >= 0])
    place = place[place >= 0]
    areas = np.maximum(np.bincount(place, teeth.areas, count), 1e-30)
    centres = sum_by(place, teeth.centres * teeth.areas[:, None], count) / areas[:, None]
    up = unit(teeth.area_vectors.sum(0))
    inside_out = bulge(teeth, place) < -1e-3 * np.sum(areas**1.5)
    return _Crowns(centres, np.sqrt(areas), -up if inside_out else up)


def _misfit(crowns: _Crowns, numbers: np.ndarray, jaw: str) -> float:
    """The sum of squared deviations from the typical arch, in any pose and units, if the crowns have these numbers."""
    quadrant, digit = np.divmod(numbers, 10)
    across, behind, typical_sizes = TYPICAL_MM[jaw][:, digit - 1]
    typical = np.c_[np.where(quadrant % 2, -across, across), -behind, np.zeros(len(digit))]
    typical -= typical.mean(0)
    found = crowns.centres - crowns.centres.mean(0)
    found *= np.linalg.norm(typical) / np.maximum(np.linalg.norm(found), 1e-30)
    found = np.vstack([found, UP_LEVER_MM * crowns.up])
    typical = np.vstack([typical, [0, 0, UP_LEVER_MM]])
    *gaps_mm, tilt_mm = np.linalg.norm(found @ best_rotation(found, typical) - typical, axis=1)

    ratios = np.log(crowns.sizes / typical_sizes)[np.isin(numbers, fdi.NUMBERS[jaw])]  # milk teeth have other sizes
    size_gaps = ratios - np.median(ratios) if len(ratios) else ratios
    # Each tooth's say is bounded, since one may be displaced or half erupted.
    deviations = np.r_[np.array(gaps_mm) / PLACE_SPREAD_MM, size_gaps / SIZE_SPREAD]
    return float(np.sum(4 * np.log1p(deviations**2 / 4)) + (tilt_mm / TILT_SPREAD_MM) ** 2)


def _mirrored(numbers: np.ndarray) -> np.ndarray:
    return np.where(numbers // 10 % 2, numbers + 10, numbers - 10)


def _outwards(row: np.ndarray) -> np.ndarray:
    """A row of teeth from end to end, reordered so that each quadrant starts at the midline."""
    first, second = np.split(row, 2)
    return np.r_[first[::-1], second]


def _legends(jaw: str) -> list[dict[int, int]]:
    """Each known way to count a jaw's teeth, as a label's FDI number. All start in the upper right or lower left."""
    sixteen = fdi.NUMBERS[jaw]
    fourteen = sixteen[1:-1]
    rows = [
        fdi.ALL_NUMBERS[jaw],  # Mesh Labeler 4, with the milk teeth after the others; the upper Universal numbers
        fourteen,  # MeshSegNet
        _outwards(sixteen),  # networks trained on Teeth3DS
        _outwards(fourteen),
    ]
    legends = [dict(enumerate(row.tolist(), 1)) for row in rows]
    if jaw == "lower":
        legends.append(dict(enumerate(sixteen.tolist(), 17)))  # the Universal numbers
    return legends


def _jaw_of_fdi(used: np.ndarray) -> str | None:
    """The jaw that has all these FDI numbers, if one has."""
    return next((jaw for jaw in fdi.JAWS if np.isin(used, fdi.ALL_NUMBERS[jaw]).all()), None)


def _check_sides(crowns: _Crowns, numbers: np.ndarray, jaw: str) -> None:
    lead = _misfit(crowns, numbers, jaw) - _misfit(crowns, _mirrored(numbers), jaw)
    if not crowns.in_a_line and lead > 3 * CLEAR_LEAD:
        raise InputError("its FDI numbers have left and right swapped, or the scan is mirrored; correct one of them")


def _readings(used: np.ndarray, jaw: str) -> list[np.ndarray]:
    """The FDI numbers of the `used` labels under each legend that has them all."""
    labels = used.tolist()
    return [np.array([legend[label] for label in labels]) for legend in _legends(jaw) if set(labels) <= set(legend)]


def _lopsidedness(numbers: np.ndarray) -> int:
    return len(np.setdiff1d(numbers, _mirrored(numbers)))


def _best_reading(crowns: _Crowns, readings: list[np.ndarray], jaw: str) -> np.ndarray:
    if crowns.in_a_line:  # there is no shape to go by, but most mouths have the same teeth on both sides
        return min(readings, key=_lopsidedness)
    candidates = np.unique([*readings, *map(_mirrored, readings)], axis=0)
    misfits = np.array([_misfit(crowns, numbers, jaw) for numbers in candidates])
    best, second = np.argsort(misfits)[:2]
    if misfits[second] - misfits[best] < CLEAR_LEAD + DOUBT * misfits[best]:
        one, other = (f"{candidates[index][0]} to {candidates[index][-1]}" for index in (best, second))
        raise InputError(f"its labels could mean teeth {one} or {other}; label it with FDI numbers")
    return candidates[best]


def as_fdi(mesh: Mesh, labels: np.ndarray, jaw: str | None) -> np.ndarray:
    """Turn one jaw's labels into FDI numbers.

    Args:
        mesh: The arch, in any pose and units.
        labels: (m,) whole numbers, one for each face. Gum is 0.
        jaw: "upper" or "lower" if the file says so. Labels that count from 1 need it.

    Returns:
        (m,) FDI numbers, with 0 for gum.

    Raises:
        InputError: The labels follow no known convention, fit two about equally well, or are mirrored FDI numbers.
    """
    if not (labels == np.rint(labels)).all():
        raise InputError("its labels are not whole numbers; label it with FDI numbers")
    labels = labels.astype(int)
    if not (labels == 0).any() and labels.max() == UNIVERSAL_GUM:
        labels = np.where(labels == UNIVERSAL_GUM, 0, labels)
    used = np.unique(labels[labels != 0])
    if not len(used):
        raise InputError("no face is labelled as a tooth")
    place = np.where(labels == 0, -1, np.searchsorted(used, labels))

    if fdi_jaw := _jaw_of_fdi(used):
        # Only a name that says "lower" makes 21 to 28 the Universal numbers of the lower front teeth.
        if not (jaw == "lower" and fdi_jaw == "upper" and _readings(used, jaw)):
            _check_sides(_measure(mesh, place, len(used)), used, fdi_jaw)
            return labels
    elif used.min() > 16 and used.max() > 26:
        jaw = "lower"  # only the Universal system counts that far
    readings = _readings(used, jaw or "upper")
    if len(used) < 3 or not readings:
        raise InputError(f"the labels {used[:20].tolist()} are not the teeth of one jaw; label it with FDI numbers")
    if jaw is None:
        raise InputError("its labels count the teeth from 1, so its name must say 'upper' or 'lower'")
    numbers = _best_reading(_measure(mesh, place, len(used)), readings, jaw)
    return np.where(place < 0, 0, numbers[place])
