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

LEAST_SHOWN = 0.8  # of the mean crown; the labelled teeth that show less are erupting, cut off or misnumbered


@dataclass(frozen=True, eq=False)
class _Cut:
    """A tooth before it is measured, in its arch's frame."""

    number: int
    verdict: Verdict
    crown: Mesh
    curve: np.ndarray


def _tooth(cut: _Cut, pose: axes.Poses, shown: float, frame: Frame) -> Tooth:
    """Measure one crown in the one pose that `pose` holds."""
    kind = kind_of(cut.number)
    own = Frame(pose.axes.T, pose.origins)
    upright = cut.crown.moved(own.apply(cut.crown.vertices))
    usual_contacts = mean_crowns().contacts[kind] / pose.scales
    landmarks = find_landmarks(upright, own.apply(cut.curve), kind, usual_contacts, 1 / pose.scales[1])
    weights = cut.crown.areas + 1e-12
    return Tooth(
        number=cut.number,
        verdict=cut.verdict,
        centre=frame.undo(weights @ cut.crown.centres / weights.sum()),
        crown=cut.crown.moved(frame.undo(cut.crown.vertices)),
        curve=frame.undo(cut.curve),
        mesiodistal_mm=float(landmarks.mesial[0] - landmarks.distal[0]),
        buccolingual_mm=float(np.ptp(upright.vertices[:, 1])),
        crown_height_mm=float(abs(landmarks.tip[2] - landmarks.outer[2])),
        area_mm2=float(cut.crown.areas.sum()),
        margin_length_mm=curves.length(cut.curve),
        axes=pose.axes @ frame.rotation.T,
        landmarks=landmarks.moved(frame.then(own).undo),
        partial=bool(shown < LEAST_SHOWN),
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
