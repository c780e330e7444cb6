"""The finish-line network. Nothing that it sees depends on a die's pose.

`RegionNetwork`, a U-Net of ExpandLayers on a simplified mesh, says which ridge is meant. `RidgeNetwork` looks at
sections of the full mesh across that ridge, and says where on it a technician would draw.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from tf_meshcnn.app.running.runtime import tf, tf_keras
from tf_meshcnn.layers import ExpandLayer
from tf_meshcnn.nets.arch import Level, make_level, normalise, pool
from tf_meshcnn.nets.features import dot
from tf_meshcnn.nets.graph import Graph, make_graph

Dense = tf_keras.layers.Dense


@dataclass(frozen=True)
class Architecture:
    """The settings that a model's manifest holds.

    spacings_mm: the simplified mesh's usual edge, then the sizes of the pooling cells; `widths` go with them.
    scales_mm: the Gaussians under which the shape around each vertex is described.
    gradients: how many learned features of a block have their gradients taken.
    strides: for each layer of the ridge network, how many (stations, samples) away its two neighbours are.
    regions, ridges: how many networks of each kind there are. These members start from different weights.
    placing: whether a region network has a second head, which takes for granted that the scan has a preparation.
        Only training uses it, so that the features keep a preparation's outline while it is in doubt.
    """

    spacings_mm: Sequence[float] = (0.6, 1.3, 2.8)
    widths: Sequence[int] = (24, 32, 48)
    scales_mm: Sequence[float] = (1.2, 2.5, 5.0, 10.0)
    gradients: int = 8
    ridge_width: int = 16
    strides: Sequence[Sequence[int]] = ((1, 0), (0, 3), (2, 0), (0, 8), (4, 0), (0, 1))
    regions: int = 1
    ridges: int = 1
    placing: bool = False


def _small() -> tf_keras.initializers.Initializer:
    return tf_keras.initializers.VarianceScaling(0.2)


def _vertex_areas(graph: Graph) -> tf.Tensor:
    """(n, 1), by Heron's formula in its form for two sides."""
    a, b, c = tf.unstack(tf.gather(graph["vertices"], graph["faces"]), num=3, axis=1)
    areas = tf.sqrt(tf.nn.relu(dot(b - a, b - a) * dot(c - a, c - a) - tf.square(dot(b - a, c - a)))) / 2
    count = tf.shape(graph["vertices"])[0]
    corners = tf.unstack(graph["faces"], num=3, axis=1)
    return tf.add_n([tf.math.unsorted_segment_sum(areas[:, None] / 3, corner, count) for corner in corners])


def _surroundings(graph: Graph, parent: tf.Tensor, cells: Level, scales_mm: Sequence[float]) -> tuple[tf.Tensor, ...]:
    """The surface around each vertex under Gaussians of several widths, summed over pooling cells.

    Returns:
        Lengths and angles (n, 6 for each scale), and three directions (n, 3, 3): the vertex's normal, the way that
        its surroundings face, and the way to the bulk of the die. They take the place of a frame.
    """
    positions = graph["vertices"]
    normals = graph["normals"]
    weighted = _vertex_areas(graph) * tf.concat([tf.ones_like(positions[:, :1]), positions, normals], 1)
    sums = tf.math.unsorted_segment_sum(weighted, parent, tf.shape(cells.positions)[0])
    products = tf.matmul(positions, cells.positions, transpose_b=True)
    squared_gaps = dot(positions, positions)[:, None] + dot(cells.positions, cells.positions) - 2 * products

    features = []
    facings = []
    for scale in scales_mm:
        area, moment, area_vector = tf.split(tf.exp(squared_gaps * (-0.5 / scale**2)) @ sums, [1, 3, 3], axis=1)
        area += 1e-6
        facing = area_vector / area
        to_bulk = (moment / area - positions) / scale
        features += [2 * dot(normals, facing) - 1, 2 * dot(facing, facing) - 1, 3 * dot(normals, to_bulk)]
        features += [3 * dot(facing, to_bulk), 3 * dot(to_bulk, to_bulk), tf.math.log(area[:, 0] / scale**2 + 1) - 2]
        facings.append(facing)
    return tf.stack(features, 1), tf.stack([normals, 2 * facings[-2], 2 * to_bulk], 1)


class GradientBlock(tf_keras.layers.Layer):
    """A residual block on ring means and ring gradients.

    A feature's covariance with position over a ring is its gradient. Only products of gradients, with each other
    and with the die's own directions, go on, so turning the die changes nothing.
    """

    def __init__(self, width: int, gradients: int, spacing_mm: float) -> None:
        super().__init__()
        self.spacing_mm = spacing_mm
        self.expand = ExpandLayer(rings=(1,))
        self.choose = Dense(gradients, use_bias=False)
        self.mix = Dense(width, "relu")
        self.project = Dense(width, kernel_initializer=_small())

    def call(self, x: tf.Tensor, place: Level, directions: tf.Tensor) -> tf.Tensor:
        own = normalise(x)
        chosen = self.choose(own)
        products = [chosen * place.positions[:, axis : axis + 1] for axis in range(3)]
        means = tf.squeeze(self.expand([tf.concat([own, *products], 1), place.ring]), 1)
        mean, moments = tf.split(means, [own.shape[1], 3 * chosen.shape[1]], axis=1)
        moments = tf.reshape(moments, [-1, 3, chosen.shape[1]])
        gradients = (moments - place.ring_centres[:, :, None] * self.choose(mean)[:, None]) * (2 / self.spacing_mm)

        along = tf.reshape(directions @ gradients, [-1, 3 * chosen.shape[1]])
        first, second = tf.split(gradients, 2, axis=2)
        return x + self.project(self.mix(tf.concat([own, mean, along, tf.tanh(dot(first, second))], 1)))


class RegionNetwork(tf_keras.layers.Layer):
    """Graph -> (n,) logits of lying on a preparation, above its finish line; and the same, given that there is one."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        widths = architecture.widths

        def blocks(depth: int, count: int) -> list[GradientBlock]:
            spacing_mm = architecture.spacings_mm[depth]
            return [GradientBlock(widths[depth], architecture.gradients, spacing_mm) for _ in range(count)]

        self.embed = Dense(widths[0], "relu")
        self.encoders = [blocks(0, 1), blocks(1, 2), blocks(2, 3)]
        self.decoders = [blocks(0, 3), blocks(1, 2)]
        self.downs = [Dense(width) for width in widths[1:]]
        self.ups = [Dense(width) for width in widths[:-1]]
        self.head = Dense(1, kernel_initializer=_small())
        self.placing = [Dense(widths[0], "relu"), Dense(1, kernel_initializer=_small())] if architecture.placing else []

    def call(self, graph: Graph) -> tuple[tf.Tensor, tf.Tensor]:
        levels = [make_level(graph["vertices"], graph["mesh"], graph["ring1"])]
        parents = []
        for cell_mm in self.architecture.spacings_mm[1:]:
            coarser, parent = pool(levels[-1], cell_mm)
            levels.append(coarser)
            parents.append(parent)

        def pooled(values: tf.Tensor, depth: int) -> tf.Tensor:
            return tf.math.unsorted_segment_mean(values, parents[depth - 1], tf.shape(levels[depth].positions)[0])

        shape, finest_directions = _surroundings(graph, parents[0], levels[1], self.architecture.scales_mm)
        x = self.embed(tf.concat([graph["features"][:, 3:], shape], 1))  # the paper's features without x, y and z
        directions = [finest_directions]
        skips = []
        for depth, encoder in enumerate(self.encoders):
            if depth:
                skips.append(x)
                x = self.downs[depth - 1](pooled(x, depth))
                directions.append(tf.reshape(pooled(tf.reshape(directions[-1], [-1, 9]), depth), [-1, 3, 3]))
            for block in encoder:
                x = block(x, levels[depth], directions[depth])
        for depth in reversed(range(len(self.decoders))):
            x = skips[depth] + tf.gather(self.ups[depth](normalise(x)), parents[depth])
            for block in self.decoders[depth]:
                x = block(x, levels[depth], directions[depth])
        region = 2 * self.head(x)[:, 0]
        if not self.placing:
            return region, region
        hidden, head = self.placing
        return region, 2 * head(hidden(x))[:, 0]


class RidgeNetwork(tf_keras.layers.Layer):
    """Slopes (s, w) of the sections around a closed guide -> (s, w) logits of the line passing there."""

    BEND_SAMPLES = (1, 2, 3, 5, 8, 12, 18)  # the lengths over which the surface's bend is measured, to either side

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width = architecture.ridge_width
        self.strides = architecture.strides
        self.embed = Dense(2 * width, "relu")
        self.narrow = Dense(width)
        self.mixes = [Dense(width, kernel_initializer=tf_keras.initializers.VarianceScaling(0.5)) for _ in self.strides]
        self.head = Dense(1, use_bias=False)

    def call(self, slopes: tf.Tensor) -> tf.Tensor:
        stations = tf.shape(slopes)[0]
        samples = tf.shape(slopes)[1]
        rows = tf.range(stations)
        columns = tf.range(samples)

        def moved(values: tf.Tensor, by_rows: int, by_columns: int) -> tf.Tensor:
            if by_rows:
                return tf.gather(values, (rows + by_rows) % stations)
            return tf.gather(values, tf.clip_by_value(columns + by_columns, 0, samples - 1), axis=1)

        features = [tf.sin(slopes), tf.cos(slopes)]
        for reach in self.BEND_SAMPLES:
            for bend in (moved(slopes, 0, -reach) - slopes, slopes - moved(slopes, 0, reach)):
                scaled = bend * (8 / reach**0.7)  # a typical ridge comes to about 2 at every length
                features.append(scaled * tf.math.rsqrt(1 + 0.5 * tf.abs(scaled)))
        width = self.narrow.units
        x = self.narrow(self.embed(tf.reshape(tf.stack(features, 2), [-1, len(features)])))
        for (by_rows, by_columns), mix in zip(self.strides, self.mixes):
            own = tf.reshape(tf.nn.relu(x), [stations, samples, width])
            before = moved(own, -by_rows, -by_columns)
            after = moved(own, by_rows, by_columns)
            # Summing along the line makes the answer the same in a mirror.
            seen = tf.concat([own, before + after] if by_rows else [own, before, after], 2)
            x += mix(tf.reshape(seen, [-1, (2 if by_rows else 3) * width]))
        return tf.reshape(2 * self.head(tf.nn.relu(x)), [stations, samples])


class DieNetwork(tf_keras.Model):
    """All members of both parts, which are trained and stored together.

    Takes a graph with `slopes`; gives `region` and `place` (members, n), and `ridge` (members, s, w).
    """

    ring_numbers = (1,)

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.region = RegionNetwork(architecture)  # a model of one member stores its tensors under these two names
        self.ridge = RidgeNetwork(architecture)
        self.more_regions = [RegionNetwork(architecture) for _ in range(1, architecture.regions)]
        self.more_ridges = [RidgeNetwork(architecture) for _ in range(1, architecture.ridges)]

    def regions(self, graph: Graph) -> dict[str, tf.Tensor]:
        regions, places = zip(*(member(graph) for member in (self.region, *self.more_regions)))
        return {"region": tf.stack(regions), "place": tf.stack(places)}

    def ridges(self, slopes: tf.Tensor) -> tf.Tensor:
        return tf.stack([member(slopes) for member in (self.ridge, *self.more_ridges)])

    def call(self, graph: Graph) -> dict[str, tf.Tensor]:
        return self.regions(graph) | {"ridge": self.ridges(graph["slopes"])}


def build_network(architecture: Architecture) -> DieNetwork:
    """An untrained network with its variables made."""
    network = DieNetwork(architecture)
    network(make_graph(tf.eye(3), tf.constant([[0, 1, 2]]), network.ring_numbers) | {"slopes": tf.zeros([1, 1])})
    return network
