"""The figures of docs/compare.md: python -m experiments.figures.movement --data=DATA/dental --out=DIR

The arches are real. What happens to them, and their second scans, are made here.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, islice
from pathlib import Path

import numpy as np
from absl import flags

from experiments import program
from experiments.labelled_crowns import upright_arches
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.core import Mesh, join, lengths
from tf_meshcnn.mesh.rigid import IDENTITY, Frame, motion
from tf_meshcnn.mesh.simplify import simplify
from tf_meshcnn.mesh.smoothing import relaxed
from tf_meshcnn.predictor import Predictor
from tf_meshcnn.teeth import fdi
from tf_meshcnn.teeth.comparing.compare import Change, Series, compare
from tf_meshcnn.teeth.comparing.movement import Movement
from tf_meshcnn.teeth.comparing.reading import Reading
from tf_meshcnn.teeth.data.later_visit import Happened, later_visit
from tf_meshcnn.teeth.data.variation import make_set_up, waves
from tf_meshcnn.teeth.result import Segmentation
from tf_meshcnn.teeth.results.comparison_tables import findings, readings
from tf_meshcnn.teeth.segment import segment

SPLIT = flags.DEFINE_string("split", "test", "The folder of arches.")
COUNT = flags.DEFINE_integer("count", 10, "How many of them.")
NOISE_MM = 0.01  # of each vertex
BEND_MM = 0.03  # of the whole scan, in waves of about its own size
SWELLING_MM = 0.05  # of the gum
SAME_TOOTH_MM = 2.5

Figures = dict[str, list[float]]


@dataclass(frozen=True, eq=False)
class Pair:
    """Two meshes, the `pose` of the first, and what has `happened` to the `crowns`, which are in the arch's frame."""

    first: Mesh
    later: Mesh
    pose: Frame
    crowns: dict[int, Mesh]
    happened: dict[int, Happened]


def _posed(mesh: Mesh, rng: np.random.Generator) -> tuple[Mesh, Frame]:
    pose = motion(rng.normal(0, 2, 3), np.zeros(3), rng.normal(0, 30, 3))
    return mesh.moved(pose.apply(mesh.vertices)), pose


def _scanned(mesh: Mesh, vertices: int, rng: np.random.Generator) -> tuple[Mesh, Frame]:
    """With other triangles, noise, a bend and a pose."""
    noisy = mesh.moved(mesh.vertices + rng.normal(0, NOISE_MM, mesh.vertices.shape))
    coarse = simplify(noisy, vertices)
    return _posed(coarse.moved(coarse.vertices + BEND_MM * waves(coarse.vertices, 80, rng)), rng)


def _crowns(mesh: Mesh, numbers: np.ndarray) -> dict[int, Mesh]:
    return {number: mesh.subset(numbers == number) for number in np.unique(numbers[numbers > 0]).tolist()}


def _happenings(crowns: dict[int, Mesh], moving: float, harmed: float, rng: np.random.Generator) -> dict[int, Happened]:
    """`moving` and `harmed` are the shares of the teeth that move, and that wear, recede or get an attachment."""
    happened = {}
    for number in crowns:
        moves = rng.random() < moving
        harm = np.eye(3)[rng.integers(3)] * (rng.random() < harmed) * rng.uniform([0.2, 0.5, 0.5], [0.8, 2.0, 1.0])
        happened[number] = Happened(tuple(moves * rng.normal(0, 0.6, 3)), tuple(moves * rng.normal(0, 5, 3)), *harm)
    return happened


def rescanned(moving: float, harmed: float, later_vertices: int = 24_000) -> Callable[..., Pair]:
    def make(mesh: Mesh, numbers: np.ndarray, rng: np.random.Generator) -> Pair:
        mesh, numbers = relaxed(mesh.subdivided(), [0.5]), np.tile(numbers, 4)
        crowns = _crowns(mesh, numbers)
        happened = _happenings(crowns, moving, harmed, rng)
        later = later_visit(mesh, numbers, happened)
        on_gum = later.incidence @ (numbers > 0) == 0
        swelling = SWELLING_MM * on_gum * waves(later.vertices, 12, rng)[:, 0]
        later = later.moved(later.vertices + swelling[:, None] * later.vertex_normals)
        first, pose = _scanned(mesh, 20_000, rng)
        return Pair(first, _scanned(later, later_vertices, rng)[0], pose, crowns, happened)

    return make


def planned(moving: float, with_gum: bool, posed: bool) -> Callable[..., Pair]:
    """Two stages of closed crowns. The gum of the later one is drawn anew."""

    def make(mesh: Mesh, numbers: np.ndarray, rng: np.random.Generator) -> Pair:
        set_up, slots = make_set_up(mesh, fdi.slots_of(numbers), rng)
        crowns = _crowns(set_up, slots + 1)
        happened = _happenings(crowns, moving, 0, rng)
        moved = [crown.moved(happened[own].motion_of(crown).apply(crown.vertices)) for own, crown in crowns.items()]
        gum = set_up.subset(slots < 0)
        redrawn = relaxed(gum.moved(gum.vertices + 0.4 * waves(gum.vertices, 15, rng)), [0.5] * 3)
        first, pose = _posed(join([gum] * with_gum + list(crowns.values())), rng)
        later = join([redrawn] * with_gum + moved)
        later = _posed(later, rng)[0] if posed else later.moved(pose.apply(later.vertices))
        return Pair(first, later, pose, crowns, happened)

    return make


def plan_against_scan(mesh: Mesh, numbers: np.ndarray, rng: np.random.Generator) -> Pair:
    """A stage of closed crowns, and a scan of a mouth that has not quite followed it."""
    set_up, slots = make_set_up(mesh, fdi.slots_of(numbers), rng)
    crowns = _crowns(mesh, numbers)
    in_place = set_up.vertices.copy()  # the set-up has shifted each crown a little
    for number, crown in crowns.items():
        own = np.unique(set_up.faces[slots == fdi.slots_of(np.array(number))])
        in_place[own] += crown.vertices[0] - set_up.vertices[own[0]] + rng.normal(0, 0.002, 3)
    happened = _happenings(crowns, 0.4, 0, rng)
    first, pose = _posed(set_up.moved(in_place), rng)
    later = later_visit(mesh.subdivided(), np.tile(numbers, 4), happened)  # a moved tooth drags the faces at a contact
    return Pair(first, _scanned(later, 24_000, rng)[0], pose, crowns, happened)


CASES = {
    "Nothing changed; later scan of 6,000 vertices": rescanned(0, 0, 6000),
    "Four teeth in ten move": rescanned(0.4, 0.5),
    "All teeth move": rescanned(1, 0.5),
    "Plan: all move; same coordinates": planned(1, with_gum=True, posed=False),
    "Plan: seven in ten move; no gum; any pose": planned(0.7, with_gum=False, posed=True),
    "Plan: all move; any pose": planned(1, with_gum=True, posed=True),
    "Plan against scan": plan_against_scan,
}


def _score_tooth(series: Series, change: Change, pair: Pair, number: int, figures: Figures) -> None:
    assert isinstance(change.movement, Movement)
    crown, happened = pair.crowns[number], pair.happened[number]
    found = pair.pose.then(series.in_first_scan(change.movement)).then(pair.pose.inverse())
    true = happened.motion_of(crown)
    error = found.then(true.inverse())
    figures["error_mm"].append(lengths(error.apply(crown.vertices) - crown.vertices).mean())
    figures["error_deg"].append(np.degrees(lengths(error.turn)))
    centre = np.average(crown.centres, 0, crown.areas)
    figures["within_noise"].append(float(lengths(error.apply(centre) - centre)) < change.movement.moved_mm.noise)
    truths = {"moved": np.abs(true.matrix - IDENTITY.matrix).max() > 1e-9, "worn": happened.wear_mm > 0}
    for finding, is_so in (truths | {"receded": happened.recession_mm > 0}).items():
        figures[f"{'found' if is_so else 'false'}_{finding}"].append(finding in findings(change))
    figures["false_covered"].append("covered" in findings(change))
    for column in ("wear_mm", "recession_mm"):
        if getattr(happened, column) and isinstance(reading := readings(change)[column], Reading):
            figures[column].append(abs(reading.value - getattr(happened, column)))


def score(pair: Pair, results: list[Segmentation], figures: Figures) -> None:
    """A tooth is known by its place as seen from above, whatever number it got."""
    (series,) = compare(results)
    figures["certain"].append(not series.visits[0].superimposition.doubt)
    measured = [change for change in series.visits[0].changes if isinstance(change.movement, Movement)]
    centres = pair.pose.undo(series.first.frame.undo(np.array([change.centre for change in measured])))
    for number, crown in pair.crowns.items():
        apart_mm = lengths((centres - np.average(crown.centres, 0, crown.areas))[:, :2])
        figures["measured"].append(apart_mm.min() < SAME_TOOTH_MM)
        if figures["measured"][-1]:
            _score_tooth(series, measured[apart_mm.argmin()], pair, number, figures)


def _is_compared(first: Segmentation, later: Segmentation) -> bool:
    try:
        return bool(compare([first, later]))
    except InputError:
        return False


def main() -> None:
    predictor = Predictor()
    arches = [own[1:] for own in islice(upright_arches(Path(program.DATA.value) / SPLIT.value), COUNT.value)]
    rows = []
    for name, make in CASES.items():
        rng = np.random.default_rng(0)
        figures: Figures = defaultdict(list)
        for mesh, numbers in arches:
            pair = make(mesh, numbers, rng)
            try:
                score(pair, [segment(own, predictor) for own in (pair.first, pair.later)], figures)
            except InputError:
                figures["measured"] += [False] * len(pair.crowns)
        means = {figure: float(np.mean(values)) for figure, values in figures.items()}
        rows.append({"case": name, "teeth": len(figures["measured"])} | means)
    results = [segment(mesh, predictor) for mesh, _ in arches]
    strangers = [_is_compared(*own) for own in combinations(results, 2) if own[0].jaw == own[1].jaw]
    program.publish(rows)
    program.publish([{"pairs of strangers": len(strangers), "compared": sum(strangers)}], "strangers.csv")


if __name__ == "__main__":
    program.run(main)
