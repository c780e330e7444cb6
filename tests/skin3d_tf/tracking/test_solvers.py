import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skin3d_tf.series.history import statuses
from skin3d_tf.tracking.assignment import DUMMY, marginals

SEEDS = st.integers(0, 10**6)


def matchings(count, others):
    for choice in itertools.product(range(DUMMY, others), repeat=count):
        if len(set(choice) - {DUMMY}) == count - choice.count(DUMMY):
            yield np.array(choice)


@given(SEEDS)
def test_marginals_are_exact_on_a_chain(seed):
    odds = np.random.default_rng(seed).uniform(0, 9, (3, 4)) * (np.eye(3, 4) + np.eye(3, 4, 1))
    options = np.array(list(matchings(3, 4)))
    weights = np.c_[odds, np.ones(3)][np.arange(3), options].prod(1)
    exact = np.einsum("o,onk->nk", weights / weights.sum(), options[..., None] == np.arange(4))
    np.testing.assert_allclose(marginals(np.tile(np.arange(4), (3, 1)), odds, 4), exact, atol=1e-9)


@pytest.mark.parametrize(
    ("found", "shown", "names"),
    [
        ("110", "111", ["baseline", "matched", "vanished"]),
        ("100", "101", ["baseline", "unseen", "vanished"]),
        ("101", "111", ["baseline", "unseen", "matched"]),
        ("001", "101", [None, None, "new"]),
        ("011", "011", [None, "baseline", "matched"]),
    ],
)
def test_statuses(found, shown, names):
    assert statuses(np.array(list(found)) == "1", np.array(list(shown)) == "1") == names
