"""A network's input: a dictionary of tensors for one mesh, or for several as one block-diagonal graph."""

from collections.abc import Iterable

from tf_meshcnn import rings
from tf_meshcnn.app.running.runtime import tf
from tf_meshcnn.nets import features

Graph = dict[str, tf.Tensor]


def make_graph(vertices: tf.Tensor, faces: tf.Tensor, ring_numbers: Iterable[int]) -> Graph:
    """vertices: (n, 3) float32, millimetres, in the arch's frame; faces: (m, 3) int32."""
    count = tf.shape(vertices)[0]
    edges = rings.mesh_edges(faces, count)
    normals = features.vertex_normals(vertices, faces)
    pairs = rings.ring_pairs(edges, count, ring_numbers)
    return {
        "vertices": vertices,
        "faces": faces,
        "normals": normals,
        "features": features.scaled(features.vertex_features(vertices, normals, edges)),
        "mesh": tf.zeros([count], tf.int32),
    } | {f"ring{ring}": tf.cast(indices, tf.int32) for ring, indices in pairs.items()}


def merge(batch: dict[str, tf.RaggedTensor]) -> Graph:
    """Join a ragged batch of graphs. Keys that hold vertex indices are shifted; `mesh` says whose each vertex is."""
    starts = tf.cast(batch["vertices"].row_starts(), tf.int32)
    graph = {name: values.values for name, values in batch.items()}
    for name, values in batch.items():
        if name == "faces" or name.startswith("ring"):
            graph[name] += tf.repeat(starts, values.row_lengths())[:, None]
    return graph | {"mesh": tf.cast(batch["vertices"].value_rowids(), tf.int32)}
