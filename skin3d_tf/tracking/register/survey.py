"""Tie a set of photographs together, with work that grows about as their number does."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TypeVar

import numpy as np

from skin3d_tf.tracking.register.islands import first_islands, further_islands, support_of
from skin3d_tf.tracking.register.picture import Picture
from skin3d_tf.tracking.register.spreading import CELL_PX
from skin3d_tf.tracking.register.ties import Ties, turn_of
from skin3d_tf.tracking.register.triangles import triangle_seeds, triangles_of
from tf_meshcnn.app.running.cores import cores, threads
from tf_meshcnn.app.running.progress import progress

GLANCE = 700  # a picture's best triangles, by which all pairs are ranked
PLAIN_SUPPORT = 8  # from which the seeds of that glance mostly do
# The pairs that a picture is tried in, with each visit. In two rings of six around a trunk, each touches five others.
SHORTLISTED = 5
SHORTLISTED_AGAIN = 4  # and so many more within its own visit, where a lesion would otherwise be listed twice

Pair = tuple[int, int]  # an earlier capture and a later one
Item = TypeVar("Item")
Result = TypeVar("Result")


def _each(work: Callable[[Item], Result], items: Sequence[Item], name: str) -> dict[Item, Result]:
    with threads(cores()) as pool:
        return dict(zip(items, [job.result() for job in progress([pool.submit(work, item) for item in items], name)]))


def shortlist(merits: Mapping[Pair, float], visit_of: Sequence[int], most: int) -> list[Pair]:
    """The pairs with any merit that are among the best few of either capture's, with the other's visit."""
    ranked: dict[Pair, list[Pair]] = {}
    for pair in sorted((pair for pair in merits if merits[pair] > 0), key=lambda pair: -merits[pair]):
        for own, other in (pair, pair[::-1]):
            ranked.setdefault((own, visit_of[other]), []).append(pair)
    return sorted({pair for pairs in ranked.values() for pair in pairs[:most]})


def _turns(tied: Mapping[Pair, Ties], count: int) -> np.ndarray:
    """(count, count): each pair's turn, by its own ties or else through a third picture. Its length is its weight."""
    turns = np.zeros((count, count), complex)
    for pair, ties in tied.items():
        turns[pair] = turn_of(ties.maps).sum()
    turns += turns.conj().T
    return np.where(turns == 0, turns @ turns, turns)


class Survey:
    """`picture` gives a capture's. `visit_of` has each capture's visit."""

    def __init__(self, picture: Callable[[int], Picture], visit_of: Sequence[int]) -> None:
        self._picture = cache(lambda index: replace(picture(index), from_any_side=True).quieted())
        self._visit_of = visit_of
        self._triangles = cache(lambda index: triangles_of(self._picture(index)))

    def _seeds(self, pair: Pair, most: int | None = None) -> tuple[Ties, float]:
        """From the pictures' best triangles: the best supported first, and its support."""
        seeds = triangle_seeds(*(self._triangles(index)[:most] for index in pair))
        support = support_of(seeds)
        return seeds[np.argsort(-support)], support.max(initial=0)

    def ties(self, pairs: Sequence[Pair]) -> dict[Pair, Ties]:
        """Of those among the `pairs` that share skin."""
        picture, visit_of = self._picture, self._visit_of
        _each(self._triangles, sorted({index for pair in pairs for index in pair}), "pictures")
        glanced = _each(lambda pair: self._seeds(pair, GLANCE), pairs, "pairs of pictures")

        def first(pair: Pair) -> Ties:
            seeds, support = glanced[pair]
            found = first_islands(picture(pair[0]), picture(pair[1]), seeds) if support > PLAIN_SUPPORT else None
            return found or first_islands(picture(pair[0]), picture(pair[1]), self._seeds(pair)[0])

        likely = shortlist({pair: support for pair, (_, support) in glanced.items()}, visit_of, SHORTLISTED)
        proven = {pair: ties for pair, ties in _each(first, likely, "overlaps").items() if ties}
        turns = _turns(proven, len(visit_of))

        def further(pair: Pair) -> Ties:
            known = proven.get(pair, Ties.empty())
            untied = (self._triangles(k).beyond(own, CELL_PX) for k, own in zip(pair, (known.here, known.there)))
            return further_islands(picture(pair[0]), picture(pair[1]), triangle_seeds(*untied), known, turns[pair])

        open_pairs = [pair for pair in pairs if visit_of[pair[0]] == visit_of[pair[1]] and pair not in proven]
        near = shortlist({pair: abs(turns[pair]) for pair in open_pairs}, visit_of, SHORTLISTED_AGAIN)
        return {pair: ties for pair, ties in _each(further, [*proven, *near], "overlaps").items() if ties}
