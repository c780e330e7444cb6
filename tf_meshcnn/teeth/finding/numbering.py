"""Number a row of crowns: jaw, direction, age and every tooth's number are decoded together.

A reading of the row is scored by what each crown looks like, by the gaps between crowns against the teeth that it
leaves out, and by how well left and right agree. A beam search keeps the likely readings, and a tooth's certainty is
their share that gives it the same number. Scores are in nats.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from tf_meshcnn.shipped import SLOTS
from tf_meshcnn.teeth import fdi

BEAM = 600
RANKS = fdi.NUMBERS["upper"] % 10 - 1  # of each slot, from the central incisor
LEFT_OUT = -1

# By rank, from the central incisor backwards. These are rough clinical rates, not fitted to any data.
WIDTHS_MM = np.array([7.0, 6.5, 7.3, 7.4, 7.3, 11.0, 10.3, 10.0])
MISSING = np.array([0.012, 0.02, 0.012, 0.06, 0.04, 0.03, 0.015, 0.01])
ALSO_MISSING = 0.3  # for each further tooth in one gap
MISSING_PAIR_NATS = 2.0  # the same tooth is often missing on both sides
FRONT_TEETH = 3
# Where a front tooth's gap has been closed, its neighbours are often reshaped, and people differ on their numbers.
# The models have seen very few such mouths and are too sure of them, so these teeth are always for checking.
CLOSED_FRONT_CERTAINTY = 0.75


class Age(NamedTuple):
    """A stage of the dentition: its share of scans, and by rank the odds of a milk tooth and of a permanent one."""

    share: float
    milk: tuple[float, ...]
    permanent: tuple[float, ...]


AGES = {
    "adult": Age(0.88, (1e-4, 1e-3, 5e-3, 1e-3, 0.02, 0, 0, 0), (1, 1, 1, 1, 1, 1, 1, 1)),
    "late mixed": Age(0.05, (1e-4, 0.01, 0.4, 0.3, 0.85, 0, 0, 0), (1, 1, 0.6, 0.7, 0.15, 1, 0.2, 1e-3)),
    "early mixed": Age(0.05, (0.05, 0.3, 1, 1, 1, 0, 0, 0), (0.95, 0.7, 0.03, 0.05, 0.01, 1, 0.005, 1e-4)),
    "milk": Age(0.02, (1, 1, 1, 1, 1, 0, 0, 0), (0.02, 0.005, 1e-4, 1e-4, 1e-4, 0.3, 1e-4, 1e-4)),
}

# The gap between two crowns' outlines along the row, which overlap a little where the teeth touch.
CONTACT_MM = -0.5
CONTACT_SPREAD_MM = 1.2
SPACED_SHARE = 0.08  # of neighbours, which then stand about `SPACE_MM` apart
SPACE_MM = 2.2
CLOSED_SHARE = 0.45  # of the gaps that missing teeth leave
# The logarithm of the ratio of two crowns' widths.
TWIN_SPREAD = 0.06
STRANGER_SPREAD = 0.2


@dataclass(frozen=True, eq=False)
class Row:
    """The evidence on k crowns in order.

    Attributes:
        looks: (k, jaw, direction, milk, slot), each crown's score as each tooth. In direction 0 the slots rise
            along the row, and in direction 1 they fall.
        left_out: (k,) each crown's score as no tooth.
        jaws: (2,) the score of each of `fdi.JAWS`.
        centres: (k, 2) in the occlusal plane, in millimetres.
        widths_mm: (k,) along the row.
    """

    looks: np.ndarray
    left_out: np.ndarray
    jaws: np.ndarray
    centres: np.ndarray
    widths_mm: np.ndarray


@dataclass(frozen=True, eq=False)
class Numbering:
    """The best reading. `numbers` (k,) has 0 for no tooth, and `certainty` (k,) is the probability of each."""

    jaw: str
    numbers: np.ndarray
    certainty: np.ndarray
    upper_chance: float


class _Readings(NamedTuple):
    """b readings of the first i crowns. `places` (b, i) are slots counted in the row's direction; `milk` is alike."""

    scores: np.ndarray
    jaw: np.ndarray
    direction: np.ndarray
    age: np.ndarray
    places: np.ndarray
    milk: np.ndarray


def _normal(values: np.ndarray, spread: float) -> np.ndarray:
    return np.exp(-0.5 * (values / spread) ** 2) / (spread * np.sqrt(2 * np.pi))


def gap_scores(gaps_mm: np.ndarray, before: np.ndarray) -> np.ndarray:
    """(b, SLOTS): the score of each next slot, after a tooth in slot `before` (b,) and a gap of `gaps_mm` (b,)."""
    slots = np.arange(SLOTS)
    first = before[:, None] + 1
    between = slots - first
    ends_mm = np.r_[0, np.cumsum(WIDTHS_MM[RANKS])]
    room_mm = np.maximum(ends_mm[slots] - ends_mm[first], 1)
    rates = np.r_[0, np.cumsum(MISSING[RANKS])]
    missing = (rates[slots] - rates[first]) / np.maximum(between, 1) * ALSO_MISSING ** (between - 1.0)

    gaps = np.maximum(gaps_mm, CONTACT_MM)[:, None]
    touching = _normal(gaps - CONTACT_MM, CONTACT_SPREAD_MM)
    beside = (1 - SPACED_SHARE) * touching + SPACED_SHARE * np.exp(-np.abs(gaps) / SPACE_MM) / SPACE_MM
    closed = CLOSED_SHARE * 0.05 ** (between - 1.0) * touching
    wide_open = _normal(np.maximum(gaps - room_mm, 0), 2.0) / _normal(np.zeros(1), 2.0)
    share_open = np.minimum((gaps + 2) / room_mm, 1) ** np.minimum(between - 1.0, 2)
    apart = missing * (closed + (1 - CLOSED_SHARE) * wide_open * share_open / np.minimum(room_mm + 3, 14))
    return np.where(between < 0, -np.inf, np.log(np.maximum(np.where(between == 0, beside, apart), 0) + 1e-12))


def _age_scores() -> np.ndarray:
    """(age, milk, slot)."""
    with np.errstate(divide="ignore"):
        return np.log([[age.permanent, age.milk] for age in AGES.values()])[..., RANKS]


def _start(row: Row) -> _Readings:
    jaw, direction, age = np.array(list(product(range(2), range(2), range(len(AGES))))).T
    scores = row.jaws[jaw] + np.log([age.share for age in AGES.values()])[age]
    return _Readings(scores, jaw, direction, age, np.empty((len(jaw), 0), int), np.empty((len(jaw), 0), int))


def _extended(readings: _Readings, row: Row, crown: int, beam: int) -> _Readings:
    """The best ways to read one more crown."""
    looks = np.stack([row.looks[crown, :, 0], row.looks[crown, :, 1, :, ::-1]], 1)
    as_tooth = looks[readings.jaw, readings.direction] + _age_scores()[readings.age]
    if crown:
        last = readings.places.argmax(1)
        before = readings.places.max(1)
        gaps_mm = _gaps_mm(row, last, crown)
        usual = gap_scores(np.array([CONTACT_MM]), np.zeros(1, int))[0, 1]
        as_tooth += np.where(before[:, None] == LEFT_OUT, 0, gap_scores(gaps_mm, before) - usual)[:, None]
    options = np.c_[as_tooth.reshape(-1, 2 * SLOTS), np.full(len(as_tooth), row.left_out[crown])]
    scores = (readings.scores[:, None] + options).ravel()
    best = np.argsort(-scores)[: min(beam, np.isfinite(scores).sum())]
    parent, option = np.divmod(best, options.shape[1])
    kept = _Readings(*(column[parent] for column in readings))
    places = np.where(option < 2 * SLOTS, option % SLOTS, LEFT_OUT)
    return kept._replace(
        scores=scores[best], places=np.c_[kept.places, places], milk=np.c_[kept.milk, option // SLOTS == 1]
    )


def _symmetry_scores(readings: _Readings, widths_mm: np.ndarray) -> np.ndarray:
    """Left and right agree in width, and in which teeth they lack."""
    rows = np.arange(len(readings.scores))[:, None]
    sizes = np.full((len(rows), SLOTS + 1), np.nan)  # the last column takes the crowns that are left out
    milk = np.zeros(sizes.shape, int)
    sizes[rows, readings.places] = np.log(widths_mm)
    milk[rows, readings.places] = readings.milk
    sizes = sizes[:, :SLOTS]
    alike = milk[:, :SLOTS] == milk[:, SLOTS - 1 :: -1]
    ratios = (sizes - sizes[:, ::-1]).clip(-1, 1)
    twins = np.log(0.1 + 0.9 * _normal(ratios, TWIN_SPREAD) / _normal(ratios, STRANGER_SPREAD))
    # Measured from a perfect pair, so that a reading gains nothing by the number of its pairs.
    twins -= np.log(0.1 + 0.9 * STRANGER_SPREAD / TWIN_SPREAD) / 2
    present = ~np.isnan(sizes)
    inner_gap = ~present & (present.cumsum(1) > 0) & (present[:, ::-1].cumsum(1)[:, ::-1] > 0)
    return (np.nansum(twins * alike, 1) + MISSING_PAIR_NATS * (inner_gap & inner_gap[:, ::-1]).sum(1)) / 2


def _gaps_mm(row: Row, first: np.ndarray, second: np.ndarray | int) -> np.ndarray:
    spans = np.linalg.norm(row.centres[first] - row.centres[second], axis=1)
    return spans - (row.widths_mm[first] + row.widths_mm[second]) / 2


def _beside_closed_front_gap(row: Row, places: np.ndarray) -> np.ndarray:
    """Mask of the crowns that touch across a missing incisor or canine, in the reading `places` (k,)."""
    teeth = np.flatnonzero(places != LEFT_OUT)
    front_so_far = np.cumsum(RANKS < FRONT_TEETH)
    lacks_front = front_so_far[places[teeth[1:]] - 1] > front_so_far[places[teeth[:-1]]]
    closed = lacks_front & (_gaps_mm(row, teeth[:-1], teeth[1:]) < SPACE_MM)
    return np.isin(np.arange(len(places)), np.r_[teeth[:-1][closed], teeth[1:][closed]])


def number_row(row: Row, beam: int = BEAM) -> Numbering:
    """The best reading of a row of one or more crowns, among the `beam` likeliest at each crown."""
    readings = _start(row)
    for crown in range(len(row.left_out)):
        readings = _extended(readings, row, crown, beam)
    chances = softmax(readings.scores + _symmetry_scores(readings, row.widths_mm))
    slots = np.where(readings.direction[:, None], SLOTS - 1 - readings.places, readings.places).clip(0, SLOTS - 1)
    permanent = np.array([fdi.NUMBERS[jaw] for jaw in fdi.JAWS])[readings.jaw[:, None], slots]
    numbers = np.where(readings.places == LEFT_OUT, 0, permanent + fdi.MILK_OFFSET * readings.milk)
    certainty = np.stack([np.bincount(column, chances)[column] for column in numbers.T], 1)
    best = certainty.sum(1).argmax()  # the reading with the most teeth right, on average
    most = np.where(_beside_closed_front_gap(row, readings.places[best]), CLOSED_FRONT_CERTAINTY, 1)
    certainty = np.minimum(certainty[best], most)
    return Numbering(fdi.JAWS[readings.jaw[best]], numbers[best], certainty, float(chances @ (readings.jaw == 0)))
