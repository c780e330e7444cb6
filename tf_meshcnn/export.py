"""Export a teeth model for serving."""

from pathlib import Path

from tf_meshcnn.app.running.runtime import tf
from tf_meshcnn.learning.serving import save_servable
from tf_meshcnn.nets.networks import answers, load_network
from tf_meshcnn.nets.orientation import MESH_SIGNATURE, load_orientation
from tf_meshcnn.shipped import TEETH_MODEL


def export(out: Path, *, model: Path = TEETH_MODEL, version: int = 1) -> Path:
    """Write a SavedModel that takes a simplified mesh in any pose; docs/serving.md gives its signature.

    Args:
        out: The folder of all versions.
        model: A teeth model's folder.
        version: The name of the folder to write in `out`.

    Returns:
        The SavedModel's folder.

    Raises:
        InputError: `model` is not a teeth model, or the folder cannot be written.
    """
    network, manifest = load_network(Path(model))
    orientation = load_orientation()

    @tf.function(input_signature=MESH_SIGNATURE, autograph=False)
    def serve(vertices: tf.Tensor, faces: tf.Tensor) -> dict[str, tf.Tensor]:
        pose = orientation.locate(vertices, faces)
        del pose["crown"]
        placed = (vertices - pose["origin"]) @ pose["rotation"]
        outputs = answers(network, manifest["teeth"], placed, tf.where(pose["inside_out"], faces[:, ::-1], faces))
        if manifest["teeth"]:
            outputs["centre"] = tf.matmul(outputs["centre"], pose["rotation"], transpose_b=True) + pose["origin"]
        return outputs | pose

    return save_servable(serve, [network, orientation], out, version)
