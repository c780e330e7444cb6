"""Synthetic cases: a real die's preparation as it would lie in a mouth or a sectioned cast, and teeth that are none."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import ConvexHull, cKDTree

from experiments.recipes.grafts import ANGLES, YIELD_MM, Gum, UnsoundRim, graft, tooth_field
from tf_meshcnn.dies.data.examples import closed
from tf_meshcnn.dies.data.labelled import LabelledDie
from tf_meshcnn.dies.prepare import around
from tf_meshcnn.mesh import curves
from tf_meshcnn.mesh.clean import surface_of
from tf_meshcnn.mesh.clipping import clipped
from tf_meshcnn.mesh.core import Mesh, join, unit
from tf_meshcnn.mesh.files import read_scan
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.mesh.simplify import cluster
from tf_meshcnn.mesh.smoothing import relaxed
from tf_meshcnn.mesh.surface import Surface

Range = tuple[float, float]
WAVE_SECTORS = 6  # the gum changes over about a twelfth of the way round
SKIRT_MM = 0.5
SITE_MM = 15.0
SHARED_GUM_MM = 1.0  # stays round a preparation when its neighbour is cut out


@dataclass(frozen=True)
class Setting:
    """How a preparation lies. Each range is spanned once round the tooth. They are estimates, and not measurements.

    Attributes:
        skirt_mm: How much of the tooth shows beyond its line.
        gap_mm: The width of the sulcus, or of the cut round a die.
        depth_mm: Of the line under the crest of the gum. None for a plain band in place of gum.
        overhang_mm: How far the gum leans over the line.
        blur_rounds: Of smoothing. Four blur a laboratory scan by about 0.15 mm.
        cell_mm: The grid on which the scanner merges its points.
        noise_mm: The scanner's.
    """

    skirt_mm: Range
    gap_mm: Range
    depth_mm: Range | None
    overhang_mm: float = 0.0
    blur_rounds: tuple[int, int] = (1, 5)
    cell_mm: float = 0.0
    noise_mm: float = 0.01


TRAINED = {
    "clear of the gum": Setting((0.5, 1.2), (0.2, 0.7), None, blur_rounds=(0, 2)),
    "a die in a cast": Setting((1.5, 3.5), (0.1, 0.8), (-1.0, 0.5), blur_rounds=(0, 2)),
    "at the gum": Setting((0.15, 0.9), (0.1, 0.6), (-0.6, 0.6)),
    "under the gum": Setting((0.1, 0.6), (0.1, 0.5), (0.2, 1.6)),
    "partly against the gum": Setting((0.02, 0.4), (0.02, 0.35), (-0.2, 1.0)),
}
HELD_OUT = {
    "swollen gum that leans over the line": Setting((0.05, 0.3), (0.1, 0.3), (0.8, 2.0), overhang_mm=0.4),
    "a coarse, noisy scanner": Setting((0.15, 0.6), (0.15, 0.5), (0.0, 1.0), 0.0, (2, 4), cell_mm=0.25, noise_mm=0.04),
}


@dataclass(frozen=True, eq=False)
class Arch:
    """A clean arch in millimetres, wound outwards as the files are, and its faces' FDI numbers."""

    mesh: Mesh
    numbers: np.ndarray

    def refined(self) -> "Arch":
        """As if scanned more finely, so that a preparation cannot be told by the size of its triangles."""
        return Arch(relaxed(self.mesh.subdivided(), [0.6, -0.62] * 3), np.tile(self.numbers, 4))

    def field(self, number: int) -> np.ndarray:
        return tooth_field(self.mesh, self.numbers == number)


def read_arch(path: Path) -> Arch:
    scan = read_scan(path)
    mesh, source = surface_of(scan.mesh)
    assert scan.face_labels is not None
    return Arch(mesh, scan.face_labels[source])


def _teeth_like(digit: int, arches: Sequence[Path], rng: np.random.Generator) -> Iterator[tuple[Arch, int]]:
    """Arches in random order, most of them refined, each with one of its teeth whose FDI number ends in `digit`."""
    for index in rng.permutation(len(arches)):
        arch = read_arch(arches[index])
        if len(numbers := np.unique(arch.numbers[arch.numbers % 10 == digit])):
            yield arch.refined() if rng.random() < 0.7 else arch, int(rng.choice(numbers))


def _all_round(span: Range, rng: np.random.Generator) -> np.ndarray:
    """A smooth random value for each of `ANGLES` directions, which covers a random part of `span`."""
    wave = gaussian_filter1d(rng.normal(size=ANGLES), WAVE_SECTORS, mode="wrap")
    low, high = np.sort(rng.uniform(*span, 3))[[0, -1]]
    return low + (high - low) * (wave - wave.min()) / np.ptp(wave)


def _seated(
    donor: Mesh,
    heights: np.ndarray,
    host: Mesh,
    hole: np.ndarray,
    setting: Setting,
    rng: np.random.Generator,
    rigid: cKDTree | None = None,
) -> tuple[Mesh, Frame]:
    """The host with the part of `donor` that has positive `heights` in its `hole`, and the donor's motion."""
    skirts = _all_round(setting.skirt_mm, rng)
    x, y = rng.normal(size=(2, 3)) @ (donor.vertices - donor.vertices[heights > 0].mean(0)).T
    taken = heights + np.interp(np.arctan2(y, x), np.linspace(-np.pi, np.pi, ANGLES), skirts)
    if setting.depth_mm is None:
        gap_mm = rng.uniform(*setting.gap_mm)
        return graft(donor, taken, host, hole, around=gap_mm, lift_mm=rng.uniform(-1.2, 0.2), rigid=rigid)
    crests = skirts.mean() + _all_round(setting.depth_mm, rng)
    gum = Gum(_all_round(setting.gap_mm, rng), crests, setting.overhang_mm)
    return graft(donor, taken, host, hole, around=gum, lift_mm=-crests.mean() - rng.uniform(0, 0.8), rigid=rigid)


def _scanned(mesh: Mesh, lines: Sequence[np.ndarray], setting: Setting, rng: np.random.Generator) -> LabelledDie:
    """Through a scanner's noise and smoothing. The lines move with the surface."""
    mesh = cluster(mesh, setting.cell_mm) if setting.cell_mm else mesh
    noisy = mesh.moved(mesh.vertices + mesh.vertex_normals * rng.normal(0, setting.noise_mm, (len(mesh.vertices), 1)))
    rounds = int(rng.integers(*setting.blur_rounds))
    mesh = relaxed(noisy, [0.5] * rounds) if rounds else mesh
    if not lines:
        return LabelledDie(mesh, None)
    surface = Surface(mesh)
    first, *others = (surface.closest(curves.resampled(line, 0.1)).points for line in lines)
    return LabelledDie(mesh, first, tuple(others))


def set_into_arch(
    die: LabelledDie,
    heights: np.ndarray,
    digit: int,
    arches: Sequence[Path],
    rng: np.random.Generator,
    setting: Setting = TRAINED["clear of the gum"],
    paired: bool = False,
) -> LabelledDie:
    """One of `arches`, with the die's preparation in place of a tooth of its kind, and if `paired` of the next too.

    `heights` are those of the die's vertices above its line.
    """
    assert die.line is not None
    for arch, number in _teeth_like(digit, arches, rng):
        neighbour = number + 1 if digit in (1, 4, 6) else number - 1
        with suppress(UnsoundRim):
            mesh, motion = _seated(die.mesh, heights, arch.mesh, arch.field(number), setting, rng)
            lines = [motion.apply(die.line)]
            if paired and neighbour in arch.numbers:
                hole = arch.field(neighbour)[cKDTree(arch.mesh.vertices).query(mesh.vertices)[1]]
                first = cKDTree(motion.apply(die.mesh.vertices[heights > 0]))
                clear_mm = (
                    first.query(mesh.vertices, distance_upper_bound=YIELD_MM)[0].clip(max=YIELD_MM) - SHARED_GUM_MM
                )
                with suppress(UnsoundRim):
                    mesh, motion = _seated(die.mesh, heights, mesh, np.minimum(hole, clear_mm), setting, rng, first)
                    lines.append(motion.apply(die.line))
            return _scanned(mesh, lines, setting, rng)
    raise UnsoundRim


def _loosely_placed(die: LabelledDie, heights: np.ndarray, arch: Arch, number: int) -> Frame:
    return graft(die.mesh, heights + SKIRT_MM, arch.mesh, arch.field(number), around=0.5, lift_mm=-1)[1]


def sectioned(arch: Arch, dies: Mapping[int, LabelledDie]) -> Mesh:
    """A cast with a die, as a shell of its own, in place of each of these teeth."""
    shells = [clipped(arch.mesh, -np.max([arch.field(number) for number in dies], 0))]
    for number, die in dies.items():
        motion = _loosely_placed(die, die.heights_of(Surface(die.mesh)), arch, number)
        shells.append(die.mesh.moved(motion.apply(die.mesh.vertices)))
    return join(shells)


def set_in_loose(
    die: LabelledDie, heights: np.ndarray, digit: int, arches: Sequence[Path], rng: np.random.Generator
) -> LabelledDie:
    """One of `arches` with a hole in place of a tooth, and the whole die in that hole as a shell of its own."""
    assert die.line is not None
    for arch, number in _teeth_like(digit, arches, rng):
        with suppress(UnsoundRim):
            motion = _loosely_placed(die, heights, arch, number)
            cast = join([clipped(arch.mesh, -arch.field(number)), die.mesh.moved(motion.apply(die.mesh.vertices))])
            return LabelledDie(cast, motion.apply(die.line))
    raise UnsoundRim


def regrown(digit: int, arches: Sequence[Path], setting: Setting, rng: np.random.Generator) -> LabelledDie:
    """An arch with another's whole crown set in as a preparation would be, so that the seam itself says nothing."""
    for (donor, own), (host, number) in zip(_teeth_like(digit, arches, rng), _teeth_like(digit, arches, rng)):
        gum = Gum(_all_round(setting.gap_mm, rng), SKIRT_MM + _all_round(setting.depth_mm or (0, 0), rng))
        with suppress(UnsoundRim):
            mesh = graft(donor.mesh, donor.field(own), host.mesh, host.field(number), around=gum, lift_mm=-1)[0]
            site = host.mesh.centres[host.numbers == number].mean(0)
            return _scanned(around(mesh, site, SITE_MM), [], setting, rng)
    raise UnsoundRim


def unprepared(
    die: LabelledDie, heights: np.ndarray, digit: int, arches: Sequence[Path], rng: np.random.Generator
) -> LabelledDie:
    """The die's base, with a whole crown from one of `arches` in place of its preparation."""
    for arch, number in _teeth_like(digit, arches, rng):
        with suppress(UnsoundRim):
            hole = heights + SKIRT_MM
            gap_mm = rng.uniform(-0.8, 0)
            return LabelledDie(graft(arch.mesh, arch.field(number), die.mesh, hole, around=gap_mm, lift_mm=1)[0], None)
    raise UnsoundRim


def sawn_out(digit: int, arches: Sequence[Path], rng: np.random.Generator) -> LabelledDie:
    """A whole tooth on a block of its own gum, as a sectioned cast has beside a die."""
    arch, number = next(_teeth_like(digit, arches, rng))
    crown = arch.mesh.subset(arch.numbers == number)
    up = unit(arch.mesh.area_vectors[arch.numbers > 0].sum(0))
    others = arch.mesh.centres[(arch.numbers > 0) & (arch.numbers != number)]
    middle = crown.vertices.mean(0)
    along = unit(np.cross(np.cross(up, others[np.linalg.norm(others - middle, axis=1).argmin()] - middle), up))
    offsets = arch.mesh.vertices - middle
    half_mm = np.ptp(crown.vertices @ along) / 2 + rng.uniform(0, 0.8)
    within = np.minimum(half_mm - np.abs(offsets @ along), rng.uniform(8, 12) - np.linalg.norm(offsets, axis=1))
    return LabelledDie(closed(clipped(arch.mesh, within), -up * rng.uniform(3, 10)), None)


def random_solid(rng: np.random.Generator) -> Mesh:
    """A convex or lumpy solid of a die's size: anything from a block or a cone to a ball."""
    points = unit(rng.normal(size=(int(np.exp(rng.uniform(np.log(6), np.log(1500)))), 3)))
    if rng.random() < 0.4:  # two rings: a cylinder, a cone or a prism
        angles = np.linspace(0, 2 * np.pi, rng.choice([4, 6, 60]), endpoint=False)
        ring = np.c_[np.cos(angles), np.sin(angles), np.ones_like(angles)]
        taper = rng.uniform(0.05, 1)
        points = np.vstack([ring * [taper, taper, 1], ring * [1, 1, -1]])
    hull = ConvexHull(points)
    solid = Mesh(points * rng.uniform(3, 11, 3), hull.simplices)
    backwards = np.sum(Mesh(points, hull.simplices).area_vectors * hull.equations[:, :3], 1) < 0
    solid = Mesh(solid.vertices, np.where(backwards[:, None], solid.faces[:, ::-1], solid.faces))
    while len(solid.faces) < 6000:
        solid = solid.subdivided()
    lumps = np.sin(solid.vertices @ rng.normal(0, 0.35, (3, 6)) + rng.uniform(0, 6, 6)) @ rng.normal(size=(6, 3))
    return solid.moved(solid.vertices + rng.choice([0, 0.6]) * lumps)
