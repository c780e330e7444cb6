"""A finish-line model's two functions, for LiteRT and for TensorFlow Serving."""

from collections.abc import Callable
from pathlib import Path

from tf_meshcnn.app import stored
from tf_meshcnn.app.errors import parsing
from tf_meshcnn.app.running.runtime import tf
from tf_meshcnn.dies.shipped import FINISH_LINE_KIND, FINISH_LINE_MODEL
from tf_meshcnn.learning.conversion import convert
from tf_meshcnn.learning.serving import save_servable
from tf_meshcnn.nets.die import Architecture, DieNetwork, build_network
from tf_meshcnn.nets.graph import make_graph

SIGNATURES = {
    "region": [tf.TensorSpec([None, 3], tf.float32, "vertices"), tf.TensorSpec([None, 3], tf.int32, "faces")],
    "ridge": [tf.TensorSpec([None, None], tf.float32, "slopes")],
}


def architecture_of(folder: Path) -> Architecture:
    manifest = stored.read_manifest(folder, FINISH_LINE_KIND)
    with parsing(folder, FINISH_LINE_KIND):
        return Architecture(**manifest["architecture"])


def load_network(folder: Path) -> DieNetwork:
    network = build_network(architecture_of(folder))
    stored.load_weights(folder, network)
    return network


def _functions(network: DieNetwork) -> dict[str, Callable[..., dict[str, tf.Tensor]]]:
    def region(vertices: tf.Tensor, faces: tf.Tensor) -> dict[str, tf.Tensor]:
        centred = vertices - tf.reduce_mean(vertices, 0)
        members = network.regions(make_graph(centred, faces, network.ring_numbers))["region"]
        return {"region": tf.reduce_mean(members, 0), "members": members}

    def ridge(slopes: tf.Tensor) -> dict[str, tf.Tensor]:
        members = network.ridges(slopes)
        return {"ridge": tf.reduce_mean(members, 0), "members": members}

    return {"region": region, "ridge": ridge}


def convert_part(folder: Path, part: str) -> bytes:
    network = load_network(folder)
    return convert(_functions(network)[part], SIGNATURES[part], [network])


def export(out: Path, *, model: Path = FINISH_LINE_MODEL, version: int = 1) -> Path:
    """Write the SavedModel `out/version`, and return its path.

    Its default signature is the region network, and `ridge` is the other; docs/finish-lines.md describes both.

    Raises:
        InputError: if `model` is not a finish-line model, or `out` holds other files.
    """
    network = load_network(Path(model))
    traced = {
        part: tf.function(function, input_signature=SIGNATURES[part], autograph=False)
        for part, function in _functions(network).items()
    }
    return save_servable(traced["region"], [network], Path(out), version, ridge=traced["ridge"])
