"""The default network: ExpandLayers on the mesh and on two coarser graphs, joined as a U-Net."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tf_meshcnn import rings
from tf_meshcnn.app.running.runtime import tf, tf_keras
from tf_meshcnn.layers import ExpandLayer
from tf_meshcnn.nets.graph import Graph
from tf_meshcnn.shipped import SLOTS

Dense = tf_keras.layers.Dense

WIDTHS = (32, 64, 96)
SPACINGS_MM = (0.9, 2.0, 4.5)  # the mesh's usual edge, then the sizes of the pooling cells
REACHES_MM = (5.0, 10.0, 20.0, 80.0)  # of the attention heads: from one tooth to the whole arch
OFFSET_MM = 3.0  # about a crown's radius, so that the offsets' head works near one
ARCH_MM = 15.0  # about the spread of an arch's vertices
GRID = 128  # pooling cells along each axis, so that a cell's key and its mesh fit in 32 bits


class Level(NamedTuple):
    """One resolution. `mesh` says whose each node is, and `ring_centres` is the mean position of its ring."""

    positions: tf.Tensor
    mesh: tf.Tensor
    ring: tf.SparseTensor
    ring_centres: tf.Tensor


def make_level(positions: tf.Tensor, mesh: tf.Tensor, edges: tf.Tensor) -> Level:
    """positions: (n, 3); mesh: (n,) int32; edges: (e, 2) in both directions, sorted by their first node."""
    count = tf.shape(positions)[0]
    centres = tf.math.unsorted_segment_mean(tf.gather(positions, edges[:, 1]), edges[:, 0], count)
    return Level(positions, mesh, rings.adjacency(edges, count), centres)


def pool(fine: Level, cell_mm: float) -> tuple[Level, tf.Tensor]:
    """Merge the nodes in each cube of a grid about the origin. Returns the coarser level and each node's cell."""
    cubes = tf.cast(tf.clip_by_value(tf.floor(fine.positions / cell_mm) + GRID // 2, 0, GRID - 1), tf.int32)
    cells, parent = tf.unique(tf.reduce_sum(cubes * [1, GRID, GRID**2], 1) + fine.mesh * GRID**3)
    count = tf.shape(cells)[0]
    start, end = tf.unstack(tf.gather(parent, fine.ring.indices), num=2, axis=1)
    positions = tf.math.unsorted_segment_mean(fine.positions, parent, count)
    return make_level(positions, cells // GRID**3, rings.distinct_edges(start, end, count)), parent


def normalise(x: tf.Tensor) -> tf.Tensor:
    """Scale each row of (n, c) to a root mean square of one."""
    return x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), 1, keepdims=True) + 1e-5)


def at_centres(values: tf.Tensor, faces: tf.Tensor) -> tf.Tensor:
    """Values per vertex (n, ...) at the centres of faces (m, 3)."""
    return tf.add_n([tf.gather(values, corner) for corner in tf.unstack(faces, num=3, axis=1)]) / 3


def _small() -> tf_keras.initializers.Initializer:
    return tf_keras.initializers.VarianceScaling(0.2)


def _mean(values: tf.Tensor) -> tf.Tensor:
    """Zero for no values."""
    return tf.reduce_sum(values) / tf.maximum(tf.cast(tf.size(values), tf.float32), 1)


class ExpandBlock(tf_keras.layers.Layer):
    """A residual block on ring means and ring slopes: `block(x, level)`, with x of (n, width).

    A ring mean has no direction. The covariance over the ring of a feature with position, which is a second
    ring mean, measures the feature's slope along a learned direction. `spacing_mm` is the usual distance between
    nodes. Without it the block takes no slopes, and so does not depend on the pose.
    """

    def __init__(self, width: int, spacing_mm: float | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.spacing_mm = spacing_mm
        self.expand = ExpandLayer(rings=(1,))
        if spacing_mm:
            spread = tf_keras.initializers.RandomNormal(stddev=1)
            self.directions = Dense(width, use_bias=False, kernel_initializer=spread)
        self.mix = Dense(width, "relu")
        self.project = Dense(width, kernel_initializer=_small())

    def call(self, x: tf.Tensor, level: Level) -> tf.Tensor:
        own = normalise(x)
        mean = tf.squeeze(self.expand([own, level.ring]), 1)
        parts = [own, mean]
        if self.spacing_mm:
            scale = 2 / self.spacing_mm
            moment = tf.squeeze(self.expand([own * self.directions(level.positions * scale), level.ring]), 1)
            parts.append(moment - mean * self.directions(level.ring_centres * scale))
        return x + self.project(self.mix(tf.concat(parts, 1)))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"width": self.width, "spacing_mm": self.spacing_mm}


class ArchAttention(tf_keras.layers.Layer):
    """Lets each coarse cell see its whole arch: `block(x, level)`. Heads differ in how far they look."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.read = Dense(3 * width)
        self.project = Dense(width, kernel_initializer=_small())

    def call(self, x: tf.Tensor, level: Level) -> tf.Tensor:
        size = self.width // len(REACHES_MM)
        parts = tf.transpose(tf.reshape(self.read(normalise(x)), [-1, 3, len(REACHES_MM), size]), [1, 2, 0, 3])
        query, key, value = tf.unstack(parts)
        squares = tf.reduce_sum(tf.square(level.positions), 1)
        gaps = squares[:, None] + squares - 2 * tf.matmul(level.positions, level.positions, transpose_b=True)
        reach_mm = tf.constant(REACHES_MM)[:, None, None]
        bias = -gaps / (2 * reach_mm**2) - 1e4 * tf.cast(level.mesh[:, None] != level.mesh, tf.float32)
        weights = tf.nn.softmax(tf.matmul(query / size**0.5, key, transpose_b=True) + bias)
        return x + self.project(tf.reshape(tf.transpose(weights @ value, [1, 0, 2]), [-1, self.width]))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"width": self.width}


class ArchNetwork(tf_keras.Model):
    """Graph -> logits for `margin`, `tooth`, `upper` and `slot` (n, 16), and the `offset` to each tooth's centre.

    `widths` and `spacings_mm` give the channels and the distance between nodes at each of the three levels.
    """

    ring_numbers = (1,)

    def __init__(self, *, widths: Sequence[int] = WIDTHS, spacings_mm: Sequence[float] = SPACINGS_MM) -> None:
        super().__init__()
        self.widths = tuple(widths)
        self.spacings_mm = tuple(spacings_mm)

        def blocks(depth: int, count: int) -> list[tf_keras.layers.Layer]:
            return [ExpandBlock(widths[depth], spacings_mm[depth]) for _ in range(count)]

        # Format 1 stores weights in the order of these attributes.
        self.embed = Dense(widths[0])
        coarsest = [layer for _ in range(2) for layer in (*blocks(2, 2), ArchAttention(widths[2]))]
        self.encoders = [blocks(0, 2), blocks(1, 2), coarsest + blocks(2, 1)]
        self.decoders = [blocks(0, 3), blocks(1, 2)]
        self.downs = [Dense(width) for width in widths[1:]]
        self.ups = [Dense(width) for width in widths[:-1]]
        self.within_cell = [Dense(width, use_bias=False) for width in widths[:-1]]
        self.hidden = Dense(48, "relu")
        self.heads = Dense(6 + SLOTS, kernel_initializer=_small())

    def get_config(self) -> dict[str, Any]:
        return {"widths": list(self.widths), "spacings_mm": list(self.spacings_mm)}

    def call(self, graph: Graph) -> dict[str, tf.Tensor]:
        levels = [make_level(graph["vertices"], graph["mesh"], graph["ring1"])]
        parents = list[tf.Tensor]()
        skips = list[tf.Tensor]()
        bulge = (levels[0].ring_centres - graph["vertices"]) / self.spacings_mm[0]
        x = self.embed(tf.concat([graph["features"], 2 * graph["normals"], tf.tanh(3 * bulge)], 1))
        for depth, encoder in enumerate(self.encoders):
            if depth:
                level, parent = pool(levels[-1], self.spacings_mm[depth])
                levels.append(level)
                parents.append(parent)
                skips.append(x)
                pooled = tf.math.unsorted_segment_mean(x, parent, tf.shape(level.positions)[0])
                x = self.downs[depth - 1](tf.concat([pooled, level.positions / ARCH_MM], 1))
            for block in encoder:
                x = block(x, levels[depth])
        for depth in reversed(range(len(self.decoders))):
            inside = levels[depth].positions - tf.gather(levels[depth + 1].positions, parents[depth])
            coarse = tf.gather(self.ups[depth](normalise(x)), parents[depth])
            x = skips[depth] + coarse + self.within_cell[depth](inside / self.spacings_mm[depth])
            for block in self.decoders[depth]:
                x = block(x, levels[depth])
        margin, upper, tooth, offset, slot = tf.split(2 * self.heads(self.hidden(x)), [1, 1, 1, 3, SLOTS], axis=1)
        return {
            "margin": margin[:, 0],
            "upper": upper[:, 0],
            "tooth": tooth[:, 0],
            "offset": OFFSET_MM * offset,
            "slot": slot,
        }

    def objective(self, graph: Graph) -> tf.Tensor:
        """Teeth are scored at face centres, as they are used. `slots` is -1 on gum and -2 where unknown."""
        found = self(graph)
        binary = tf.nn.sigmoid_cross_entropy_with_logits
        known = tf.cast(graph["slots"] >= -1, tf.float32)
        on_tooth = graph["slots"] >= 0
        faces = tf.boolean_mask(graph["faces"], on_tooth)
        slots = tf.boolean_mask(graph["slots"], on_tooth)
        tooth = slots + SLOTS * tf.gather(graph["mesh"], faces[:, 0])
        centres = at_centres(graph["vertices"], faces)
        middles = tf.math.unsorted_segment_mean(centres, tooth, SLOTS * (tf.reduce_max(graph["mesh"]) + 1))
        miss = centres + at_centres(found["offset"], faces) - tf.gather(middles, tooth)
        return (
            _mean(binary(graph["margin"], found["margin"]))
            + 2.0 * _mean(known * binary(tf.cast(on_tooth, tf.float32), at_centres(found["tooth"], graph["faces"])))
            + 0.5 * _mean(tf.nn.sparse_softmax_cross_entropy_with_logits(slots, at_centres(found["slot"], faces)))
            + 0.3 * _mean(tf.abs(miss))
            + 0.1 * _mean(binary(tf.gather(graph["upper"], faces[:, 0]), tf.gather(found["upper"], faces[:, 0])))
        )
