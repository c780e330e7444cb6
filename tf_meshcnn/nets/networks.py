"""Build, load and run the segmentation networks."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tf_meshcnn.app import stored
from tf_meshcnn.app.errors import parsing
from tf_meshcnn.app.running.runtime import tf
from tf_meshcnn.nets.arch import ArchNetwork
from tf_meshcnn.nets.graph import make_graph
from tf_meshcnn.nets.table1 import PaperNetwork
from tf_meshcnn.shipped import SLOTS, TEETH_KIND

MIRROR = (-1.0, 1.0, 1.0)


def build_network(
    network: str = "default", features: str = "curvature", architecture: Mapping[str, Any] | None = None
) -> Any:
    """An untrained network with its variables made.

    Args:
        network: "default", or a column of the paper's Table 1.
        features: What the paper's networks read: "curvature", "xyz" or "all".
        architecture: Arguments of `ArchNetwork`, for the default.
    """
    if network == "default":
        model = ArchNetwork(**architecture or {})
    else:
        model = PaperNetwork(column=network, features=features)
    model(make_graph(tf.eye(3), tf.constant([[0, 1, 2]]), model.ring_numbers))
    return model


def load_network(folder: Path) -> tuple[Any, dict[str, Any]]:
    """A trained network and its manifest. Raises InputError if `folder` holds no teeth model."""
    manifest = stored.read_manifest(folder, TEETH_KIND)
    with parsing(folder, TEETH_KIND):
        model = build_network(manifest["network"], manifest["features"], manifest.get("architecture"))
    stored.load_weights(folder, model)
    return model, manifest


def _with_mirror_image(network: ArchNetwork, vertices: tf.Tensor, faces: tf.Tensor) -> dict[str, tf.Tensor]:
    """The mean of the logits for an arch and for its mirror image, which run as one graph."""
    count = tf.shape(vertices)[0]
    both = tf.concat([faces, tf.gather(faces, [2, 1, 0], axis=1) + count], 0)
    graph = make_graph(tf.concat([vertices, vertices * MIRROR], 0), both, network.ring_numbers)
    logits = network(graph | {"mesh": tf.range(2 * count) // count})
    mirrored = {name: values[count:] for name, values in logits.items()}
    mirrored["slot"] = tf.gather(mirrored["slot"], list(reversed(range(SLOTS))), axis=1)
    mirrored["offset"] *= MIRROR
    return {name: (values[:count] + mirrored[name]) / 2 for name, values in logits.items()}


def answers(
    network: Any, teeth: bool, vertices: tf.Tensor, faces: tf.Tensor, rings: Mapping[str, tf.Tensor] | None = None
) -> dict[str, tf.Tensor]:
    """What a network says of each vertex, as docs/serving.md describes it. The command and the SavedModel run this.

    Args:
        network: From `load_network`.
        teeth: Whether it was trained on more than the band.
        vertices: (n, 3), in millimetres and in the arch's frame.
        faces: (m, 3), wound outwards.
        rings: The pairs of `ring2` and above, where they are not to be found with TensorFlow's sparse products.
    """
    if isinstance(network, ArchNetwork):
        logits = _with_mirror_image(network, vertices, faces)
    else:
        logits = network(make_graph(vertices, faces, (1,) if rings else network.ring_numbers) | dict(rings or {}))
    outputs = {"margin": tf.sigmoid(logits["margin"])}
    if teeth:
        outputs["tooth"] = tf.sigmoid(logits["tooth"])
        outputs["upper"] = tf.sigmoid(logits["upper"])
        outputs["slot"] = tf.nn.softmax(logits["slot"])
        outputs["centre"] = vertices + logits["offset"]
    return outputs
