"""The figures of docs/review.md: how well simulated clicks mend a real arch, and how long an edit takes."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

from experiments import program
from experiments.labelled_crowns import upright_arches
from experiments.labelled_draft import labelled_draft
from skin3d_tf.results.editor import SkinEditor
from skin3d_tf.series.correct import mark_of
from skin3d_tf.series.corrections import Edit
from tf_meshcnn.app.editor import Editor
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.jobs import segment_files
from tf_meshcnn.mesh.core import lengths
from tf_meshcnn.mesh.files import write_scan
from tf_meshcnn.mesh.scan import Scan
from tf_meshcnn.mesh.surface import Surface
from tf_meshcnn.teeth.correcting import operations
from tf_meshcnn.teeth.correcting.draft import Draft
from tf_meshcnn.teeth.results import report
from tf_meshcnn.teeth.results.editor import TeethEditor
from tf_meshcnn.teeth.tooth import Tooth

SPLIT = flags.DEFINE_string("split", "test", "The arches to correct.")
LESIONS = flags.DEFINE_string("lesions", "", "A result of `skin3d track`, on which to time edits. It is not changed.")
CLICK_ERROR_MM = 0.4  # along each axis; about five pixels when a whole arch is in view
CLICKS_ROUND = 8
LEAK_MM = 3.0
EVERY = 4  # of the teeth along an arch

Mend = Callable[..., Draft]


def _tooth(draft: Draft, number: int) -> Tooth:
    return next(tooth for tooth in draft.result.teeth if tooth.number == number)


def _missed(truth: Draft, tooth: Tooth) -> tuple[Mend, np.ndarray]:
    clicks = tooth.curve[np.linspace(0, len(tooth.curve), CLICKS_ROUND, endpoint=False, dtype=int)]
    return partial(operations.added, operations.renumbered(truth, {tooth.number: 0}), tooth.number), clicks


def _missed_by_one_click(truth: Draft, tooth: Tooth) -> tuple[Mend, np.ndarray]:
    above = tooth.centre + tooth.axes[2] * tooth.crown_height_mm / 2
    return _missed(truth, tooth)[0], above[None]


def _leaked(truth: Draft, tooth: Tooth) -> tuple[Mend, np.ndarray]:
    """The gum below its facial side is called tooth."""
    middle = lengths(tooth.curve - tooth.landmarks.outer).argmin()
    leak = (lengths(truth.surface.centres - tooth.curve[middle]) < LEAK_MM) & (truth.numbers == 0)
    wrong = truth.relabelled(np.where(leak, tooth.number, truth.numbers), {})
    steps = np.linspace(-1.3, 1.3, 4) * LEAK_MM * len(tooth.curve) / tooth.margin_length_mm
    clicks = tooth.curve.take(middle + steps.astype(int), axis=0, mode="wrap")
    return partial(operations.redrawn, wrong, _tooth(wrong, tooth.number)), clicks


def _fused(truth: Draft, tooth: Tooth, other: Tooth) -> tuple[Mend, np.ndarray]:
    surface = truth.surface
    between = (np.sort(truth.numbers[surface.twins // 3], 1) == sorted([tooth.number, other.number])).all(1)
    contact = surface.vertices[surface.sides[surface.twins[between, 0], 0]]
    outwards = contact @ tooth.axes[1]
    wrong = operations.merged(truth, tooth, other)
    clicks = contact[[outwards.argmax(), outwards.argmin()]] + np.outer([1, -1], tooth.axes[1])
    return partial(operations.split, wrong, _tooth(wrong, tooth.number)), clicks


def _error_mm(mended: Draft, tooth: Tooth) -> float:
    """The mean distance of the margin from the labelled one, for the tooth that now stands there."""
    found = min(mended.result.teeth, key=lambda own: lengths(own.centre - tooth.centre))
    return float(lengths(found.curve[:, None] - tooth.curve).min(1).mean())


def mending(folder: Path) -> list[dict[str, Any]]:
    """For each kind of fault, with and without snapping, how near the clicks bring the margin to the labels."""
    rng = np.random.default_rng(0)
    errors: dict[tuple[str, bool], list[float]] = defaultdict(list)
    for _, mesh, numbers in upright_arches(folder):
        truth = labelled_draft(mesh, numbers)
        surface = Surface(mesh)
        teeth = truth.result.teeth
        for tooth, other in list(pairwise(teeth))[rng.integers(EVERY) :: EVERY]:
            faults = {"Add a missed tooth": _missed(truth, tooth), "Redraw a leak into the gum": _leaked(truth, tooth)}
            faults["Add one by one click"] = _missed_by_one_click(truth, tooth)
            if (np.sort(numbers[mesh.twins // 3], 1) == sorted([tooth.number, other.number])).all(1).any():
                faults["Split two teeth"] = _fused(truth, tooth, other)
            for name, (mend, clicks) in faults.items():
                clicks = surface.closest(clicks + rng.normal(0, CLICK_ERROR_MM, clicks.shape)).points
                for snap in (True, False):
                    try:
                        errors[name, snap].append(_error_mm(mend(clicks, snap=snap), tooth))
                    except InputError:
                        errors[name, snap].append(np.nan)
    return [
        {
            "Correction": name,
            "Snapping": "on" if snap else "off",
            "Cases": len(own),
            "Refused": int(np.isnan(own).sum()),
            "Median, mm": float(np.nanmedian(own)),
            "90th percentile, mm": float(np.nanpercentile(own, 90)),
        }
        for (name, snap), own in errors.items()
    ]


def _seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def _edit_times(subject: str, editor: Editor, edits: list[dict[str, Any]]) -> list[dict[str, Any]]:
    def show(edit: dict[str, Any]) -> None:
        editor.state(editor.after([*editor.saved, edit]))

    editor.page(editor.after(editor.saved))  # as a browser asks for it first
    return [{"Result": subject, "Step": edit["kind"], "Value": _seconds(partial(show, edit))} for edit in edits]


def arch_times(folder: Path, out: Path) -> list[dict[str, Any]]:
    """Processor seconds on the first arch, divided to 256,000 faces."""
    mesh = next(upright_arches(folder))[1].subdivided().subdivided()
    write_scan(out / "dense.stl", Scan(mesh))
    segment_files([out / "dense.stl"], out)
    editor = TeethEditor(out / "dense")
    result = editor.after([]).draft.result
    tooth, other = result.teeth[2:4]
    crown = result.frame.apply(np.array([tooth.landmarks.outer, tooth.landmarks.facial, tooth.landmarks.inner]))
    curve = result.frame.apply(tooth.curve)
    stretch = curve.take(lengths(curve - crown[0]).argmin() + np.array([-12, 12]), axis=0, mode="wrap")
    edits = [
        {"kind": "renumber", "number": other.number},
        {"kind": "merge", "other": other.number},
        {"kind": "split", "points": crown[[0, 2]].tolist(), "snap": True},
        {"kind": "redraw", "points": np.insert(stretch, 1, crown[1], 0).tolist(), "snap": True},
    ]
    subject = f"An arch of {len(mesh.faces):,} faces"
    return [
        *_edit_times(subject, editor, [edit | {"tooth": tooth.number} for edit in edits]),
        {"Result": subject, "Step": "report.html", "Value": _seconds(lambda: report.page(result, "dense").html())},
        {"Result": subject, "Step": "its size, MB", "Value": (out / "dense" / "report.html").stat().st_size / 1e6},
    ]


def lesion_times(folder: Path) -> list[dict[str, Any]]:
    """Processor seconds on a result of tracking."""
    editor = SkinEditor(folder)
    series = editor.after(editor.saved)
    lesion = mark_of(series, len(series.visits) - 1, 0)
    beside = replace(lesion, point=tuple(np.add(lesion.point, [15 / series.visits[-1].mm_per_unit, 0, 0])))
    edits = [Edit("confirm", lesion), Edit("part", lesion), Edit("remove", lesion), Edit("add", beside)]
    subject = f"{len(series.history)} lesions at {len(series.visits)} visits"
    size = {"Result": subject, "Step": "report.html, MB", "Value": (folder / "report.html").stat().st_size / 1e6}
    return [*_edit_times(subject, editor, list(map(asdict, edits))), size]


def main() -> None:
    arches = Path(program.DATA.value) / "dental" / SPLIT.value
    program.publish(mending(arches))
    print()
    times = arch_times(arches, Path(program.OUT.value))
    program.publish(times + (lesion_times(Path(LESIONS.value)) if LESIONS.value else []), "times.csv")


if __name__ == "__main__":
    program.run(main)
