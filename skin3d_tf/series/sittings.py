"""The photographs of a visit that show the person in one pose, with the cameras that took them."""

from dataclasses import asdict, dataclass, replace
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from skin3d_tf.series.record import Series, digest_of_warp
from skin3d_tf.skin.scans import Photograph
from skin3d_tf.tracking.register.cameras import NEAR, Cameras, cameras_of
from skin3d_tf.tracking.register.picture import ties_of
from skin3d_tf.tracking.register.survey import Pair
from skin3d_tf.tracking.register.ties import Ties
from tf_meshcnn.mesh.core import components

FEWEST_TIES = 20  # of two pictures, for their cameras
MOST_MISS = 0.005  # of a long side. A person who moved by more, about 3 mm, is not taken to have kept still


@dataclass(frozen=True, eq=False)
class Sitting:
    """Some `captures` (k,), with their `sizes_mm` (k, 2). Their `cameras` usually `miss` a tie by so much."""

    captures: np.ndarray
    sizes_mm: np.ndarray
    cameras: Cameras
    miss: float

    def pixels(self, own: np.ndarray, points_mm: np.ndarray) -> np.ndarray:
        """Points (n, 2) of the pictures `own` (n,), as the cameras count them."""
        return (points_mm - self.sizes_mm[own] / 2) / self.sizes_mm[own].max(1, keepdims=True)


def _size_mm(series: Series, index: int) -> np.ndarray:
    photograph = series.scan(index)
    assert isinstance(photograph, Photograph)
    return series.visits[index].mm_per_unit * np.array(photograph.image.shape[1::-1])


def _tied(series: Series, own: list[int], pairs: list[Pair]) -> dict[Pair, Ties]:
    """The ties among some captures. Two that have none may both be tied to a picture of another visit."""
    size_mm = cache(lambda index: _size_mm(series, index))
    tied: dict[Pair, Ties] = {}
    for pair in pairs:
        first, second = map(size_mm, pair)
        ties = ties_of(series.overlaps[pair], first.max(), second.max())
        if not series.overlaps[pair].mirrors_the_plane:
            ties = replace(ties, here=ties.here - first / first.max() / 2, there=ties.there - second / second.max() / 2)
            tied |= {pair: ties, pair[::-1]: ties.reversed()}
    between = {index for pair in pairs for index in pair} - set(own)
    found = {}
    for one, other in combinations(own, 2):
        ways = [(tied[one, k], tied[k, other]) for k in sorted(between) if (one, k) in tied and (k, other) in tied]
        ties = tied.get((one, other)) or sum((out.then(back, NEAR) for out, back in ways), Ties.empty())
        if len(ties) >= FEWEST_TIES:
            found[one, other] = ties
    return found


def _fit(series: Series, own: list[int], pairs: list[Pair]) -> list[dict[str, Any]]:
    tied = _tied(series, own, pairs)
    ends = np.array(list(tied), int).reshape(-1, 2)
    groups = components(ends, len(series.visits))
    found = []
    for group in np.unique(groups[ends]):
        captures = np.flatnonzero(groups == group)
        place = captures.tolist().index
        among = {(place(one), place(other)): ties for (one, other), ties in tied.items() if one in captures}
        sizes_mm = np.array([_size_mm(series, index) for index in captures.tolist()])
        found.append(asdict(Sitting(captures, sizes_mm, *cameras_of(among, len(captures)))))
    return found


def sittings_of(series: Series, visit: int) -> list[Sitting]:
    """One for each group of a visit's photographs that ties hold together, and in which the person kept still."""
    near = [
        k for k, one in enumerate(series.visits) if one.source.is_photograph and abs(series.visit_of[k] - visit) < 2
    ]
    own = [index for index in near if series.visit_of[index] == visit]
    pairs = [pair for pair in series.overlaps if set(pair) <= set(near) and set(pair) & set(own)]
    inputs = own, [(pair, list(map(series.skin_key, pair)), digest_of_warp(series.overlaps[pair])) for pair in pairs]
    kept = series.memo.get("cameras", inputs, lambda: _fit(series, own, pairs)) if len(own) > 1 else []
    return [Sitting(**one | {"cameras": Cameras(**one["cameras"])}) for one in kept if one["miss"] < MOST_MISS]
