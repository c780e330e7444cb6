"""The six networks of the paper's Table 1, with its loss."""

from dataclasses import dataclass

from tf_meshcnn import rings
from tf_meshcnn.app.running.runtime import tf, tf_keras
from tf_meshcnn.layers import ExpandLayer
from tf_meshcnn.nets.graph import Graph

NEAR = (0, 1, 2)
MIDDLE = (0, 2, 4)
FAR = (0, 4, 8)
ALONE = (0,)
BLOCKS = ((16, 2), (32, 3), (64, 3), (32, 3), (16, 2), (4, 2), (2, 1))  # (filters, repeats)
POSITIVE_WEIGHT = 3.0
FEATURE_SETS = {"curvature": slice(3, 8), "xyz": slice(0, 3), "all": slice(0, 8)}


@dataclass(frozen=True)
class Column:
    """A column of Table 1: the rings of each block, then any fully connected layers."""

    rings: tuple[tuple[int, ...], ...]
    dense: tuple[int, ...] = ()


TABLE_1 = {
    "Baseline": Column((ALONE,) * 7),
    "A": Column((NEAR,) * 7),
    "B": Column((MIDDLE,) * 7),
    "C": Column((FAR,) * 7),
    "D": Column((NEAR, MIDDLE, FAR, MIDDLE, NEAR, NEAR, NEAR)),
    "E": Column((NEAR, MIDDLE, FAR, MIDDLE, NEAR), (128, 512, 128, 2)),
}


class PaperNetwork(tf_keras.Model):
    """Graph -> {"margin": (n,) logits}. A 3 x 1 convolution over three rings is a dense layer on all three."""

    def __init__(self, *, column: str, features: str = "curvature") -> None:
        super().__init__()
        self.columns = FEATURE_SETS[features]
        table = TABLE_1[column]
        plan = [(ring, width) for ring, (width, repeats) in zip(table.rings, BLOCKS) for _ in range(repeats)]
        plan += [(ALONE, width) for width in table.dense]
        self.ring_numbers = tuple(sorted({ring for numbers, _ in plan for ring in numbers} - {0}))
        self.expands = [ExpandLayer(rings=numbers) for numbers, _ in plan]
        self.convolutions = [tf_keras.layers.Dense(width, kernel_initializer="he_normal") for _, width in plan]

    def call(self, graph: Graph) -> dict[str, tf.Tensor]:
        x = graph["features"][:, self.columns]
        adjacency = {ring: rings.adjacency(graph[f"ring{ring}"], tf.shape(x)[0]) for ring in self.ring_numbers}
        for depth, (expand, convolution) in enumerate(zip(self.expands, self.convolutions)):
            expanded = expand([tf.nn.leaky_relu(x, 0.1) if depth else x, *(adjacency[r] for r in expand.rings if r)])
            x = convolution(tf.reshape(expanded, [-1, expanded.shape[1] * expanded.shape[2]]))
        return {"margin": x[:, 1] - x[:, 0]}  # its sigmoid is the two-way softmax

    def objective(self, graph: Graph) -> tf.Tensor:
        """Equation 23."""
        logits = self(graph)["margin"]
        return tf.reduce_mean(tf.nn.weighted_cross_entropy_with_logits(graph["margin"], logits, POSITIVE_WEIGHT))
