"""Label a graph's nodes by minimum cuts."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from tf_meshcnn.mesh.core import any_column

RESOLUTION = 1e7  # SciPy's capacities are 32-bit integers; the largest of a problem is scaled to about this


def minimum_cut(gain: np.ndarray, pairs: np.ndarray, forward: np.ndarray, backward: np.ndarray) -> np.ndarray:
    """The mask that maximises the sum of `gain` over chosen nodes, less the costs of its border.

    A pair (a, b) costs `forward` if a is chosen and b is not, and `backward` the other way round.
    """
    count = len(gain)
    source = count
    sink = count + 1
    nodes = np.arange(count)
    starts = np.r_[pairs[:, 0], pairs[:, 1], np.where(gain > 0, source, nodes)]
    ends = np.r_[pairs[:, 1], pairs[:, 0], np.where(gain > 0, nodes, sink)]
    amounts = np.r_[forward, backward, np.abs(gain)]
    whole = np.rint(amounts * RESOLUTION / max(amounts.max(), 1e-30) / (1 + count / 200)).astype(np.int32)
    capacity = sparse.csr_matrix((whole, (starts.astype(np.int32), ends.astype(np.int32))), shape=(count + 2,) * 2)
    residual = (capacity - csgraph.maximum_flow(capacity, source, sink).flow) > 0
    chosen = np.zeros(count + 2, bool)
    chosen[csgraph.breadth_first_order(residual, source, return_predecessors=False)] = True
    return chosen[:count]


def expand(
    labels: np.ndarray, label: int, nodes: np.ndarray, gain: np.ndarray, pairs: np.ndarray, costs: np.ndarray
) -> np.ndarray:
    """One α-expansion: which of `nodes` should take `label`, where a pair with different labels pays its cost."""
    place = np.full(len(labels), -1)
    place[nodes] = np.arange(len(nodes))
    touched = any_column(place.take(pairs) >= 0)
    pairs = pairs.compress(touched, axis=0)
    costs = costs[touched]
    gain = gain.copy()
    ends = place[pairs]
    now = costs * np.not_equal(*labels[pairs.T])
    inner = (ends >= 0).all(1)
    for own, other in ((0, 1), (1, 0)):
        edge = ~inner & (ends[:, own] >= 0)
        saving = now[edge] - costs[edge] * (labels[pairs[edge, other]] != label)
        gain += np.bincount(ends[edge, own], saving, len(nodes)) + np.bincount(
            ends[inner, own], now[inner] / 2, len(nodes)
        )
    across = costs[inner] - now[inner] / 2
    return nodes[minimum_cut(gain, ends[inner], across, across)]
