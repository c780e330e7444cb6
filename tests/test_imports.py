"""Imports run one way, in every folder."""

import ast
import itertools
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# From the bottom up. A part may import only those before it. Parts that are not named here must form no cycle.
ORDER = {
    "": "tf_meshcnn skin3d_tf experiments",
    "tf_meshcnn": "shipped app mesh rings layers nets learning predictor dies teeth dataset training export editors "
    "jobs commands cli",
    "tf_meshcnn.teeth": "fdi tooth result finding measuring segment correcting comparing results jobs",
    "skin3d_tf": "shipped config body annotations skin synthesis detection lesions tracking visit paper methods series "
    "follow tracks results jobs cli",
    "skin3d_tf.tracking": "assignment register appearance link",
}
APART = [("tf_meshcnn.teeth", "tf_meshcnn.dies")]
MODULES = {
    path.relative_to(ROOT).with_suffix("").parts: path
    for package in ORDER[""].split()
    for path in (ROOT / package).rglob("*.py")
}
FOLDERS = sorted({"", *(".".join(parts[:-1]) for parts in MODULES)})


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.fixture(scope="module")
def imports():
    return [(parts, tuple(name.split("."))) for parts, path in MODULES.items() for name in imported(path)]


@pytest.mark.parametrize("folder", FOLDERS)
def test_the_parts_of_a_folder_import_only_what_lies_below_them(folder, imports):
    prefix = tuple(filter(None, folder.split(".")))
    depth = len(prefix)
    needs = defaultdict(set)
    for own, other in imports:
        if own[:depth] == other[:depth] == prefix and len(other) > depth and own[depth] != other[depth]:
            needs[own[depth]].add(other[depth])
    order = ORDER.get(folder, "").split()
    for lower, upper in itertools.pairwise(order):
        needs[upper].add(lower)
    TopologicalSorter(needs).prepare()  # raises CycleError, which names the cycle
    assert set(order) <= {parts[depth] for parts in MODULES if parts[:depth] == prefix and len(parts) > depth}


@pytest.mark.parametrize("pair", APART)
def test_teeth_and_dies_know_nothing_of_each_other(pair, imports):
    first, second = (tuple(name.split(".")) for name in pair)
    assert not [(own, other) for own, other in imports if {own[:2], other[:2]} == {first, second}]
