"""Find an arch's own frame, whatever its pose and winding, and whatever else the scan shows.

The paper's curvature features need no frame, so a small network on them finds the crowns first. A PointNet then
looks at the crowns alone, and says where they lie in the frame.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tf_meshcnn.app import stored
from tf_meshcnn.app.running.runtime import tf, tf_keras
from tf_meshcnn.nets.arch import SPACINGS_MM, Dense, ExpandBlock, Level, make_level, normalise, pool
from tf_meshcnn.nets.features import cross
from tf_meshcnn.nets.graph import Graph, make_graph
from tf_meshcnn.nets.pointnet import PointNet, dense_stack
from tf_meshcnn.shipped import ORIENTATION_KIND, ORIENTATION_MODEL

SIZE_MM = 15.0  # about the spread of an arch's crowns
POINTS = 384
REFINEMENTS = 2
QUARTER_TURN = ((0.0, -1.0, 0.0), (1.0, 0.0, 0.0), (0.0, 0.0, 1.0))
MESH_SIGNATURE = (tf.TensorSpec([None, 3], tf.float32, "vertices"), tf.TensorSpec([None, 3], tf.int32, "faces"))


def upright(up: tf.Tensor, forwards: tf.Tensor) -> tf.Tensor:
    """Rotations (k, 3, 3) whose last column lies along `up` (k, 3), and whose second is nearest to `forwards`."""
    z = up / (tf.norm(up, axis=1, keepdims=True) + 1e-10)
    x = cross(forwards, z)
    x /= tf.norm(x, axis=1, keepdims=True) + 1e-10
    return tf.stack([x, cross(z, x), z], 2)


def _shape(level: Level, normals: tf.Tensor, spacing_mm: float) -> tf.Tensor:
    """(n, 2), whatever the pose: how much each node bulges from its ring, and how flat it is within."""
    bulge = tf.reduce_sum((level.positions - level.ring_centres) * normals, 1) / spacing_mm
    return tf.stack([tf.tanh(4 * bulge), 4 * tf.reduce_sum(normals * normals, 1) - 3], 1)


class CrownFinder(tf_keras.layers.Layer):
    """A graph in any pose, about the origin -> (n,) logits of being on a crown, seen from outside."""

    def __init__(self, widths: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.widths = tuple(widths)
        self.downs = [Dense(width) for width in widths]
        self.encoders = [[ExpandBlock(width) for _ in range(depth + 1)] for depth, width in enumerate(widths)]
        self.ups = [Dense(width) for width in widths[:-1]]
        self.decoders = [ExpandBlock(width) for width in widths[:-1]]
        self.head = Dense(1)

    def call(self, graph: Graph) -> tf.Tensor:
        level = make_level(graph["vertices"], graph["mesh"], graph["ring1"])
        normals = graph["normals"]
        x = graph["features"][:, 3:]
        finer = []
        for depth, (down, encoder) in enumerate(zip(self.downs, self.encoders)):
            if depth:
                coarser, parent = pool(level, SPACINGS_MM[depth])
                finer.append((level, parent, x))
                level = coarser
                x = tf.math.unsorted_segment_mean(x, parent, tf.shape(level.positions)[0])
                normals = tf.math.unsorted_segment_mean(normals, parent, tf.shape(level.positions)[0])
            x = down(tf.concat([x, _shape(level, normals, SPACINGS_MM[depth])], 1))
            for block in encoder:
                x = block(x, level)
        for (level, parent, skip), up, block in reversed(list(zip(finer, self.ups, self.decoders))):
            x = block(skip + tf.gather(up(normalise(x)), parent), level)
        return self.head(x)[:, 0]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"widths": list(self.widths)}


class OrientationNetwork(tf_keras.Model):
    """Centred points of crowns and their normals, (b, p, 6) -> the map (b, 4, 3) that takes [x, y, z, 1] to the frame.

    The crowns must point roughly along +z. `locate` does the whole job on a mesh.
    """

    def __init__(
        self,
        *,
        finder_widths: Sequence[int] = (16, 40, 48),
        local: Sequence[int] = (48, 64, 128),
        pooled: Sequence[int] = (256, 256),
    ) -> None:
        super().__init__()
        self.settings = tuple(map(tuple, (finder_widths, local, pooled)))
        self.finder = CrownFinder(finder_widths)
        self.encoder = PointNet(local=local, pooled=pooled)
        self.pose = dense_stack((), 12)
        self(tf.zeros([1, 1, 6]))
        self.finder(make_graph(tf.eye(3), tf.constant([[0, 1, 2]]), (1,)))

    def get_config(self) -> dict[str, Any]:
        return dict(zip(("finder_widths", "local", "pooled"), map(list, self.settings)))

    def call(self, cloud: tf.Tensor) -> tf.Tensor:
        code = self.encoder(cloud * [*(1.5 / SIZE_MM,) * 2, 4 / SIZE_MM, 1, 1, 1])[1]
        return tf.reshape(self.pose(code), [-1, 4, 3]) * [[1.0], [1.0], [1.0], [SIZE_MM]]

    def crowns(self, centred: tf.Tensor, faces: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Each vertex's chance of being on a crown, its outward normal, and whether the faces are wound inside out."""
        count = tf.shape(centred)[0]
        both = tf.concat([faces, tf.gather(faces, [2, 1, 0], axis=1) + count], 0)
        graph = make_graph(tf.concat([centred, centred], 0), both, (1,))
        chances = tf.sigmoid(self.finder(graph | {"mesh": tf.range(2 * count) // count}))
        chances = tf.reshape(chances, [2, -1])
        inside_out = tf.reduce_sum(chances[1]) > tf.reduce_sum(chances[0])
        side = tf.cast(inside_out, tf.int32)
        return tf.gather(chances, side), tf.gather(tf.reshape(graph["normals"], [2, -1, 3]), side), inside_out

    def place(self, points: tf.Tensor, normals: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The rotation and origin, as in `Frame`, of points (p, 3) on crowns."""
        centre = tf.reduce_mean(points, 0)
        views = [upright(tf.reduce_mean(normals, 0, keepdims=True), points[:1] - centre)]
        for _ in range(3):
            views.append(views[-1] @ QUARTER_TURN)
        turns = tf.concat(views, 0)
        for _ in range(1 + REFINEMENTS):
            maps = self(tf.concat([(points - centre)[None] @ turns, normals[None] @ turns], 2))
            x, y, z = tf.unstack(tf.reduce_mean(turns @ maps[:, :3], 0, keepdims=True), num=3, axis=2)
            turns = upright(z + cross(x, y), y + cross(z, x))
        return turns[0], centre - tf.reduce_sum(turns[0] * maps[0, 3], 1)

    def locate(self, vertices: tf.Tensor, faces: tf.Tensor) -> dict[str, tf.Tensor]:
        """A mesh in millimetres -> its frame's `rotation` and `origin`, `inside_out`, and `crown` chances (n,)."""
        chances, normals, inside_out = self.crowns(vertices - tf.reduce_mean(vertices, 0), faces)
        total = tf.cumsum(tf.nn.relu(chances - 0.5) + 1e-6)
        marks = (tf.range(POINTS, dtype=tf.float32) + 0.5) / POINTS * total[-1]
        chosen = tf.cast(tf.reduce_sum(tf.cast(total < marks[:, None], tf.float32), 1), tf.int32)
        rotation, origin = self.place(tf.gather(vertices, chosen), tf.gather(normals, chosen))
        return {"rotation": rotation, "origin": origin, "inside_out": inside_out, "crown": chances}


def load_orientation(folder: Path = ORIENTATION_MODEL) -> OrientationNetwork:
    """The trained network in `folder`."""
    return stored.load_network(folder, ORIENTATION_KIND, OrientationNetwork)
