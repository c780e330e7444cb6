"""What the network learns from: a labelled die and its variations, as a simplified mesh and as sections."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from tf_meshcnn.dies import prepare
from tf_meshcnn.dies.data.labelled import LabelledDie
from tf_meshcnn.dies.insertion import insertion_axis
from tf_meshcnn.dies.regions import FAR_MM, heights_above
from tf_meshcnn.dies.sections import SAMPLE_MM, STATION_MM, Slicer
from tf_meshcnn.mesh import curves
from tf_meshcnn.mesh.clipping import clipped
from tf_meshcnn.mesh.core import Mesh, components, sum_by, unit
from tf_meshcnn.mesh.simplify import simplify
from tf_meshcnn.mesh.smoothing import relaxed
from tf_meshcnn.mesh.surface import Surface

Example = dict[str, np.ndarray]

COPIES = 8
SECTION_REACH_MM = 2.6  # leaves room to shift and stretch the window that training sees
SECTION_SAMPLES = 2 * round(SECTION_REACH_MM / SAMPLE_MM) + 1
VARIATION_VERTICES = 7000  # copies are made from a mesh no finer than this: edges of 0.3 mm, as from a coarse scanner
COARSE_VERTICES = (1000, 1950)
# A larger scan is seen as the search sees it: closely round one preparation, and thinly over several teeth.
SURROUNDINGS_MM = 24.0
CLOSE_MM = (9.5, 14.0)
CLOSE_STRAY_MM = 1.0
SURVEYED_MM = (14.0, 19.0)
SURVEY_STRAY_MM = 7.0
SURVEY_DENSITIES = (0.8, 1.8)  # vertices to the mm²
SURVEY_VERTICES = (600, 2000)
RESCANNED_SHARE = 0.3
FACET_MM2 = 0.08  # a triangle with edges of 0.43 mm, whose corners show in the coarse mesh
FACETED_SHARE = 0.1  # of the area: one crown on a die's base
FACETED_VERTICES = (500, 1000)
ROUNDING_ROUNDS = (1, 5)
SHORTEST_BASE_MM = 1.0
ADDED_MM = 0.8  # a vertex this far from the scan belongs to a base that a variation added
PEG_TAPER = 0.25
FEATHERING_ROUNDS = (10, 60)
GUIDE_ERROR_MM = 0.15  # how far the guides of the copies stray from the line, over about `GUIDE_WAVE_MM`
GUIDE_WAVE_MM = 1.0
UNKNOWN_COLUMN = -1000.0  # of a section that the line does not cross


def examples_of(die: LabelledDie, copies: int, rng: np.random.Generator) -> list[Example]:
    """The die as `finish-line` sees it, then `copies` variations of it.

    Returns:
        For each: `vertices` and `faces` of the simplified mesh, each vertex's signed distance from the line as
        `heights`, and the `slopes` of sections with the `columns` at which the line crosses them.
    """
    whole = prepare.size_of(die.mesh) <= prepare.LARGEST_DIE_MM
    if die.line is None:
        heights = np.full(len(die.mesh.vertices), -FAR_MM)
        regions = _region_examples(die, die.mesh, heights, whole, copies, rng)
        return [region | {"slopes": np.empty((0, SECTION_SAMPLES)), "columns": np.empty(0)} for region in regions]

    fine = Slicer(die.mesh if whole else prepare.around(die.mesh, die.line.mean(0), SURROUNDINGS_MM))
    light = Slicer(simplify(fine.mesh, VARIATION_VERTICES)) if whole else fine
    heights = die.heights_of(light.surface)
    axis = insertion_axis(clipped(light.mesh, heights_above(light.surface, die.line) if die.others else heights))
    examples = _region_examples(die, light.mesh, heights, whole, copies, rng)
    for copy, example in enumerate(examples):
        guide = _strayed(die.line, rng) if copy % 2 else die.line
        example |= _ridge_example(light if copy % 4 == 3 else fine, guide, axis, die.line)
    return examples


def _region_examples(
    die: LabelledDie, mesh: Mesh, heights: np.ndarray, whole: bool, copies: int, rng: np.random.Generator
) -> list[Example]:
    """`mesh` stands for the die, `heights` are its vertices', and `whole` is false for a larger scan."""
    areas = die.mesh.areas
    faceted = areas[areas > FACET_MM2].sum() > FACETED_SHARE * areas.sum()
    surface = Surface(mesh)
    examples = []
    for copy in range(copies + 1):
        feather = whole and die.line is not None and copy % 3 == 1
        source = Surface(_feathered(mesh, heights, rng)) if feather else surface
        vertices = int(rng.integers(*COARSE_VERTICES)) if copy else prepare.COARSE_VERTICES
        if whole:
            part = _rebased(source.mesh, die.line, rng) if copy else source.mesh
        elif copy % 2:
            part = _window(mesh, heights, SURVEYED_MM, SURVEY_STRAY_MM, rng)
            vertices = int(np.clip(part.areas.sum() * rng.uniform(*SURVEY_DENSITIES), *SURVEY_VERTICES))
        else:
            part = _window(mesh, heights, CLOSE_MM, CLOSE_STRAY_MM, rng)
        if copy and (whole or rng.random() < RESCANNED_SHARE):
            part = _rescanned(part, faceted, rng)
        examples.append(_region_example(prepare.coarse_mesh(part, vertices), source, heights))
    return examples


def _rescanned(mesh: Mesh, faceted: bool, rng: np.random.Generator) -> Mesh:
    """As from another scanner, so that the network cannot tell a preparation by how finely it was scanned.

    A faceted mesh is rounded off, and a fine one is sometimes made faceted or rounded off too.
    """
    chance = rng.random()
    if not faceted and chance < 0.25:
        return prepare.coarse_mesh(mesh, int(rng.integers(*FACETED_VERTICES)))
    if not faceted and chance > 0.4:
        return mesh
    divided = prepare.coarse_mesh(mesh, 2 * prepare.COARSE_VERTICES).subdivided()
    return relaxed(divided, [1.0] * rng.integers(*ROUNDING_ROUNDS))


def _region_example(coarse: Mesh, source: Surface, source_heights: np.ndarray) -> Example:
    """Heights come from the finer mesh: on the coarse one, a neighbour's wall can be the nearest face to the line."""
    hits = source.closest(coarse.vertices)
    heights = source.mesh.interpolate(source_heights, hits.faces, hits.weights)
    heights[hits.distances > ADDED_MM] = -FAR_MM
    return {"vertices": prepare.principal_coordinates(coarse.vertices), "faces": coarse.faces, "heights": heights}


def _ridge_example(slicer: Slicer, guide: np.ndarray, axis: np.ndarray, line: np.ndarray) -> Example:
    sections = slicer.sections(guide, axis, SECTION_REACH_MM)
    columns, misses_mm = sections.columns_of(line)
    return {"slopes": sections.slopes, "columns": np.where(misses_mm < 2 * SAMPLE_MM, columns, UNKNOWN_COLUMN)}


def _strayed(line: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    guide = curves.resampled(line, STATION_MM)
    waves = gaussian_filter1d(rng.normal(size=guide.shape), GUIDE_WAVE_MM / STATION_MM, axis=0, mode="wrap")
    return guide + GUIDE_ERROR_MM * waves / waves.std()


def _window(
    mesh: Mesh, heights: np.ndarray, reaches_mm: tuple[float, float], stray_mm: float, rng: np.random.Generator
) -> Mesh:
    """A part of a large scan, at or beside a preparation, or anywhere if it has none."""
    places = mesh.vertices[heights > 0] if (heights > 0).any() else mesh.vertices
    nearby = np.linalg.norm(mesh.vertices - rng.choice(places), axis=1) < stray_mm
    return prepare.around(mesh, rng.choice(mesh.vertices[nearby]), rng.uniform(*reaches_mm))


def _feathered(mesh: Mesh, heights: np.ndarray, rng: np.random.Generator) -> Mesh:
    """Towards a knife edge: the shoulder and the ditch under it are smoothed away, in places, and the line stays."""
    waves = np.sin(mesh.vertices @ rng.normal(0, 0.3, (3, 2)) + rng.uniform(0, 2 * np.pi, 2))
    strength = np.clip(0.7 + np.where(heights > 0, *waves.T), 0, 1)
    freedom = np.interp(np.abs(heights), [0.05, 0.5, 1.5, 2.5], [0, 0.8, 0.8, 0])
    return relaxed(mesh, [(strength * freedom)[:, None]] * rng.integers(*FEATHERING_ROUNDS))


def _rebased(mesh: Mesh, line: np.ndarray | None, rng: np.random.Generator) -> Mesh:
    """Another base: often cut shorter, and often closed, with a flat bottom or a long peg."""
    down = -unit(mesh.area_vectors.sum(0) if line is None else curves.axis_of(line))
    down = unit(down + rng.normal(0, 0.15, 3))
    depths = mesh.vertices @ down
    shallowest = np.median(depths) if line is None else (line @ down).max() + SHORTEST_BASE_MM
    if rng.random() < 0.6 and shallowest < depths.max():
        mesh = clipped(mesh, rng.uniform(shallowest, depths.max()) - depths)
    return closed(mesh, down * rng.choice([0, rng.uniform(0, 10)])) if rng.random() < 0.4 else mesh


def closed(mesh: Mesh, extension: np.ndarray) -> Mesh:
    """The mesh with each rim drawn out along the vector `extension` as a tapering peg, which a fan shuts."""
    on_rim, rim = np.unique(mesh.rim, return_inverse=True)
    if not len(on_rim):
        return mesh
    rim = rim.reshape(-1, 2)
    hole = components(rim, len(on_rim))
    points = mesh.vertices[on_rim]
    middles = sum_by(hole, points, hole.max() + 1) / np.bincount(hole)[:, None]
    lower_rim = points + PEG_TAPER * (middles[hole] - points) + extension

    start, end = on_rim[rim.T]
    lower_start, lower_end = rim.T + len(mesh.vertices)
    middle = hole[rim[:, 0]] + len(mesh.vertices) + len(points)
    peg = [np.c_[end, start, lower_start], np.c_[end, lower_start, lower_end], np.c_[lower_end, lower_start, middle]]
    return Mesh(np.vstack([mesh.vertices, lower_rim, middles + extension]), np.vstack([mesh.faces, *peg]))
