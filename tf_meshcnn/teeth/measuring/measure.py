"""Cut out each tooth, outline it, and measure it in its own axes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tf_meshcnn.mesh import curves
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.measuring import axes, margins
from tf_meshcnn.teeth.measuring.landmarks import find_landmarks
from tf_meshcnn.teeth.measuring.shapes import kind_of, mean_crowns
from tf_meshcnn.teeth.tooth import Tooth, Verdict

# Shares of the mean crown. The training teeth that have less are erupting, cut off, broken or misnumbered.
LEAST_SHOWN = 0.8
LEAST_SHOWN_OF_MOLAR = 0.92  # what is left of a broken molar still lies near much of the mean one
LEAST_SIZE = 0.68  # in width or thickness
MOST_WIDTH = 1.5  # wider is two crowns under one number
LEAST_HEIGHT_MM = 3.5  # of a permanent crown; one that is broken down to the gum is as flat as a fissured surface
PEG_SHAPED = (12, 22)  # are often that small, and whole
LEAST_RINGED = 0.25  # of the box about a crown, seen from above; a margin that goes round it holds about half


@dataclass(frozen=True, eq=False)
class _Cut:
    """A tooth before it is measured, in its arch's frame."""

    number: int
    verdict: Verdict
    crown: Mesh
    curve: np.ndarray


def _is_partial(number: int, shown: float, size_mm: np.ndarray, height_mm: float) -> bool:
    """`size_mm` is the crown's width and thickness."""
    kind = kind_of(number)
    usual_mm = np.array([np.ptp(mean_crowns().contacts[kind, :, 0]), np.ptp(mean_crowns().points[kind, :, 1])])
    may_be_small = fdi.is_milk(number) or number in PEG_SHAPED
    is_molar = not fdi.is_milk(number) and number % 10 >= fdi.FIRST_MOLAR
    too_small = not may_be_small and (size_mm < LEAST_SIZE * usual_mm).any()
    too_flat = not fdi.is_milk(number) and height_mm < LEAST_HEIGHT_MM
    too_wide = size_mm[0] > MOST_WIDTH * usual_mm[0]
    return bool(too_small or too_wide or too_flat or shown < (LEAST_SHOWN_OF_MOLAR if is_molar else LEAST_SHOWN))


def _goes_round(curve: np.ndarray, size_mm: np.ndarray) -> bool:
    """Whether a margin, in its tooth's own axes, rings a crown of this width and thickness."""
    ringed_mm2 = abs(np.cross(curve, np.roll(curve, -1, 0))[:, 2].sum()) / 2
    return bool(ringed_mm2 > LEAST_RINGED * size_mm.prod())


def _tooth(cut: _Cut, pose: axes.Poses, shown: float, frame: Frame) -> Tooth:
    """Measure one crown in the one pose that `pose` holds."""
    kind = kind_of(cut.number)
    own = Frame(pose.axes.T, pose.origins)
    upright = cut.crown.moved(own.apply(cut.crown.vertices))
    usual_contacts = mean_crowns().contacts[kind] / pose.scales
    curve = own.apply(cut.curve)
    landmarks = find_landmarks(upright, curve, kind, usual_contacts, 1 / pose.scales[1])
    size_mm = np.array([landmarks.contacts[0, 0] - landmarks.contacts[1, 0], np.ptp(upright.vertices[:, 1])])
    weights = cut.crown.areas + 1e-12
    return Tooth(
        number=cut.number,
        verdict=cut.verdict if _goes_round(curve, size_mm) else cut.verdict.outline_doubted(),
        centre=frame.undo(weights @ cut.crown.centres / weights.sum()),
        crown=cut.crown.moved(frame.undo(cut.crown.vertices)),
        curve=frame.undo(cut.curve),
        mesiodistal_mm=float(size_mm[0]),
        buccolingual_mm=float(size_mm[1]),
        crown_height_mm=float(abs(landmarks.tip[2] - landmarks.outer[2])),
        area_mm2=float(cut.crown.areas.sum()),
        margin_length_mm=curves.length(cut.curve),
        axes=pose.axes @ frame.rotation.T,
        landmarks=landmarks.moved(frame.then(own).undo),
        partial=_is_partial(cut.number, shown, size_mm, np.ptp(upright.vertices[:, 2])),
        arch_frame=frame,
    )


def _measured(cuts: Sequence[_Cut], frame: Frame) -> tuple[Tooth, ...]:
    """One jaw's teeth, in their order along the arch."""
    if not cuts:
        return ()
    cuts = sorted(cuts, key=lambda cut: int(fdi.slots_of(np.array(cut.number))))
    poses, shown = axes.fit_poses([cut.crown for cut in cuts], np.array([cut.number for cut in cuts]))
    return tuple(_tooth(cut, poses[row], shown[row], frame) for row, cut in enumerate(cuts))


def measure_teeth(mesh: Mesh, numbers: np.ndarray, verdicts: Mapping[int, Verdict], frame: Frame) -> tuple[Tooth, ...]:
    """Measure the teeth of one jaw.

    Args:
        mesh: A welded surface in the arch's frame, in millimetres, wound outwards.
        numbers: (m,) each face's FDI number, or 0 for gum.
        verdicts: By number.
        frame: From the scan to the arch's frame.

    Returns:
        The teeth in their order along the arch, in the scan's own frame and units.
    """
    present = (np.flatnonzero(np.bincount(numbers, minlength=1)[1:]) + 1).tolist()
    crowns = [mesh.subset(np.flatnonzero(numbers == number)) for number in present]
    cuts = [
        _Cut(number, verdicts[number], crown, margin)
        for number, crown, margin in zip(present, crowns, margins.margins(mesh, numbers, crowns))
    ]
    return _measured(cuts, frame)


def remeasured(teeth: Sequence[Tooth]) -> tuple[Tooth, ...]:
    """Measure teeth again after their numbers have changed, since a tooth's kind and side decide its landmarks.

    Args:
        teeth: All the teeth of a scan, of one jaw or both.

    Returns:
        The same teeth, the upper ones first, each jaw's in their order along the arch.
    """
    measured: list[Tooth] = []
    for jaw in fdi.JAWS:
        if own := [tooth for tooth in teeth if fdi.jaw_of(tooth.number) == jaw]:
            frame = own[0].arch_frame
            crowns = [tooth.crown.moved(frame.apply(tooth.crown.vertices)) for tooth in own]
            cuts = [
                _Cut(tooth.number, tooth.verdict, crown, frame.apply(tooth.curve)) for tooth, crown in zip(own, crowns)
            ]
            measured += _measured(cuts, frame)
    return tuple(measured)
