"""Skin3D's Tables III and IV, with the default tracker beside them, and the errors of both correspondences.

--data is 3DBodyTex, or real bodies in correspondence (see `corresponding_bodies`), whose lesions are given.
The paper gives no α. Each person's pairs are reported with the α that did best on the other people.
"""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from absl import flags
from matplotlib.figure import Figure

from experiments import skin3d_data
from experiments.corresponding_bodies import visit_pairs
from experiments.program import DATA, OUT, publish, run
from skin3d_tf.body.places import locate
from skin3d_tf.config import Config
from skin3d_tf.detection.boxes import Found, partners
from skin3d_tf.follow import follow
from skin3d_tf.lesions.memo import Memo
from skin3d_tf.methods import method_of
from skin3d_tf.paper import match
from skin3d_tf.paper.loss import Loss
from skin3d_tf.paper.solve import solve
from skin3d_tf.skin.scans import BodyScan
from skin3d_tf.tracking.assignment import DUMMY
from skin3d_tf.visit import Source, Visit, examine
from tf_meshcnn.app.running.progress import progress
from tf_meshcnn.mesh.core import Mesh

PAIRS = flags.DEFINE_integer("pairs", 15, "Pairs of visits to make from bodies in correspondence.", lower_bound=1)
LESIONS = flags.DEFINE_integer("lesions", 67, "Lesions on each of those.", lower_bound=1)
DISTANCES = {"Euclidean": match.euclidean_distances, "geodesic": match.geodesic_distances}
SINGLE_TERMS = {"unary": 1.0, "binary": 0.0}
ALPHAS = (0.1, 0.25, 0.5, 0.75, 0.9)
PROMINENT = 10  # the first pairs that were marked on each subject
PERCENTILES = {"median_cm": 50, "percentile_90_cm": 90, "percentile_99_cm": 99}


@dataclass(frozen=True)
class Case:
    """`truth(visits)` gives (pairs, 2): the lesions that are each true pair's ends, or `DUMMY` if not detected."""

    person: str
    sources: list[Source]
    truth: Callable[[list[Visit]], np.ndarray]


@dataclass
class Scores:
    """`counts` has, for each (distance, α or "default"), each person's counts. `errors_cm` is by kind of fit."""

    counts: dict[tuple[str, float | str], dict[str, Counter]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(Counter))
    )
    errors_cm: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))


def _by_boxes(boxes: list[np.ndarray]) -> Callable[[list[Visit]], np.ndarray]:
    def ends(visit: Visit, true: np.ndarray) -> np.ndarray:
        found = np.array([lesion.box for lesion in visit.lesions]).reshape(-1, 4)
        return partners(found, Found(true, np.ones(len(true))), "centroid")

    return lambda visits: np.stack([ends(visit, true) for visit, true in zip(visits, boxes)], 1)


def _by_ids(visits: list[Visit]) -> np.ndarray:
    first, second = ([lesion.id for lesion in visit.lesions] for visit in visits)
    return np.array([(index, second.index(name)) for index, name in enumerate(first) if name in second])


def cases(scratch: Path) -> Iterator[Case]:
    if skin3d_data.has_annotations():
        for scans, _, boxes in skin3d_data.longitudinal_pairs():
            yield Case(scans[0].subject, [skin3d_data.source(scan) for scan in scans], _by_boxes(boxes))
        return
    for sources in visit_pairs(Path(DATA.value), scratch, PAIRS.value, LESIONS.value):
        yield Case(sources[0].path.stem.rpartition("_")[0], sources, _by_ids)


def _counted(truth: np.ndarray, found: np.ndarray) -> Counter:
    counts: Counter = Counter()
    for group, pairs in (("all", truth), ("prominent", truth[:PROMINENT])):
        both = pairs[(pairs != DUMMY).all(1)]
        counts[group, "pairs"] = len(pairs)
        counts[group, "both"] = len(both)
        counts[group, "ends"] = int((pairs != DUMMY).sum())
        counts[group, "right"] = int((found[both[:, 0]] == both[:, 1]).sum())
    return counts


def _errors_cm(visits: list[Visit], templates_mm: list[Mesh], truth: np.ndarray) -> list[float]:
    """How far from its partner a lesion lands when the two templates carry it to the second scan."""
    both = truth[(truth != DUMMY).all(1)]
    earlier, later = (visit.sites[ends] for visit, ends in zip(visits, both.T))
    carried = locate(templates_mm[0], earlier.points, earlier.normals).of(templates_mm[1].vertices)
    return (np.linalg.norm(carried - later.points, axis=1) / 10).tolist()


def _marked(source: Source, config: Config, memo: Memo) -> tuple[Visit, match.Marked]:
    scan = source.open()
    visit = examine(source, scan, method_of(config), memo, whole_body=True)
    assert visit.fit and isinstance(scan, BodyScan)
    scores = None if source.lesions else np.array([lesion.score for lesion in visit.lesions])
    return visit, match.Marked(scan.body, visit.fit, visit.points, scores, visit.mm_per_unit)


def score_paper(case: Case, config: Config, memo: Memo, scores: Scores) -> None:
    (earlier, first), (later, second) = (_marked(source, config, memo) for source in case.sources)
    truth = case.truth([earlier, later])
    chosen = match.top_k(first, second)
    for distance, measure in DISTANCES.items():
        distances = measure(first, second, chosen)
        for alpha in (*SINGLE_TERMS.values(), *ALPHAS):
            found = match.among_all(solve(Loss(*distances, alpha)), chosen, len(first.points))
            scores.counts[distance, alpha][case.person] += _counted(truth, found)
    templates_mm = [scan.fit.mesh.moved(scan.fit.vertices * scan.mm_per_unit) for scan in (first, second)]
    scores.errors_cm["3D-CODED alone"] += _errors_cm([earlier, later], templates_mm, truth)


def score_default(case: Case, config: Config, memo: Memo, scores: Scores) -> None:
    series = follow(case.sources, config, memo=memo, same_person=True)
    truth = case.truth(series.visits)
    before, after = series.history.members
    found = np.full(len(series.visits[0].lesions), DUMMY)
    found[before[before != DUMMY]] = after[before != DUMMY]
    scores.counts["geodesic", "default"][case.person] += _counted(truth, found)
    scores.errors_cm["default"] += _errors_cm(series.visits, [own for own in series.templates if own], truth)


def _figures(counts: Iterable[Counter]) -> dict[str, float]:
    total = sum(counts, Counter())
    figures = {}
    for group in ("all", "prominent"):
        figures[f"recall_{group}"] = total[group, "ends"] / max(2 * total[group, "pairs"], 1)
        figures[f"matching_{group}"] = total[group, "right"] / max(total[group, "both"], 1)
        figures[f"longitudinal_{group}"] = total[group, "right"] / max(total[group, "pairs"], 1)
    return figures


def chosen_alphas(by_alpha: dict[float, dict[str, Counter]]) -> dict[str, float]:
    """For each person, the α with most right matches on everyone else. A tie goes to the one nearest a half."""

    def merit(alpha: float, left_out: str) -> tuple[int, float]:
        right = sum(own["all", "right"] for person, own in by_alpha[alpha].items() if person != left_out)
        return right, -abs(alpha - 0.5)

    people = next(iter(by_alpha.values()))
    return {person: max((merit(alpha, person), alpha) for alpha in by_alpha)[1] for person in people}


def table(scores: Scores) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = []
    for distance in DISTANCES:
        for terms, alpha in SINGLE_TERMS.items():
            rows.append({"distance": distance, "terms": terms, **_figures(scores.counts[distance, alpha].values())})
        alphas = chosen_alphas({alpha: scores.counts[distance, alpha] for alpha in ALPHAS})
        figures = _figures(scores.counts[distance, alpha][person] for person, alpha in alphas.items())
        rows.append({"distance": distance, "terms": "both", **figures, "alphas": " ".join(map(str, alphas.values()))})
    default = _figures(scores.counts["geodesic", "default"].values())
    return [*rows, {"distance": "geodesic", "terms": "default", **default}]


def draw(errors_cm: dict[str, list[float]], path: Path) -> None:
    figure = Figure((6, 4), layout="constrained")
    axes = figure.subplots()
    for name, values in errors_cm.items():
        axes.plot(np.sort(values), np.linspace(0, 1, len(values)), label=name)
    axes.set(xlabel="correspondence error, cm", ylabel="share of lesions", xlim=(0, 12))
    axes.legend()
    figure.savefig(path, dpi=90)


def main() -> None:
    configs = skin3d_data.configs()
    scores = Scores()
    memo = Memo()
    with tempfile.TemporaryDirectory() as scratch:
        for case in progress(cases(Path(scratch)), "pairs"):
            score_paper(case, configs["paper"], memo, scores)
            score_default(case, configs["default"], memo, scores)
    publish(table(scores))
    draw(scores.errors_cm, Path(OUT.value) / "correspondence.png")
    spreads = [
        {"fit": name} | {column: np.percentile(errors, share) for column, share in PERCENTILES.items()}
        for name, errors in scores.errors_cm.items()
        if errors
    ]
    publish(spreads, "correspondence.csv")


if __name__ == "__main__":
    run(main)
