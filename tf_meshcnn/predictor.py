"""Run the three teeth models through LiteRT. TensorFlow is imported only to convert a model at its first use."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from tf_meshcnn.app import lite, stored
from tf_meshcnn.app.errors import parsing
from tf_meshcnn.mesh.core import Mesh
from tf_meshcnn.mesh.rigid import Frame
from tf_meshcnn.shipped import CROWN_CLASSES, CROWNS_MODEL, ORIENTATION_MODEL, TEETH_KIND, TEETH_MODEL

# The rings above 1 of each column of Table 1. LiteRT has no sparse product, so they are found with SciPy.
FAR_RINGS = {"A": (2,), "B": (2, 4), "C": (4, 8), "D": (2, 4, 8), "E": (2, 4, 8)}


def convert_teeth(folder: Path) -> bytes:
    """The flatbuffer of the teeth model in `folder`."""
    from tf_meshcnn.app.running.runtime import tf
    from tf_meshcnn.learning.conversion import convert
    from tf_meshcnn.nets.networks import answers, load_network
    from tf_meshcnn.nets.orientation import MESH_SIGNATURE

    network, manifest = load_network(folder)
    names = [f"ring{ring}" for ring in FAR_RINGS.get(manifest["network"], ())]

    def run(vertices: tf.Tensor, faces: tf.Tensor, *rings: tf.Tensor) -> dict[str, tf.Tensor]:
        return answers(network, manifest["teeth"], vertices, faces, dict(zip(names, rings)))

    return convert(run, [*MESH_SIGNATURE, *(tf.TensorSpec([None, 2], tf.int32, name) for name in names)], [network])


def convert_orientation(folder: Path) -> bytes:
    """The flatbuffer of the orientation model in `folder`."""
    from tf_meshcnn.learning.conversion import convert
    from tf_meshcnn.nets.orientation import MESH_SIGNATURE, load_orientation

    network = load_orientation(folder)
    return convert(network.locate, MESH_SIGNATURE, [network])


def convert_crowns(folder: Path) -> bytes:
    """The flatbuffer of the crowns model in `folder`."""
    from tf_meshcnn.app.running.runtime import tf
    from tf_meshcnn.learning.conversion import convert
    from tf_meshcnn.nets.crowns import load_crowns

    network = load_crowns(folder)
    signature = [tf.TensorSpec([None, *network.picture_shape], tf.float32, "pictures")]
    return convert(lambda pictures: network(pictures), signature, [network])


CONVERTERS = {"teeth": convert_teeth, "orientation": convert_orientation, "crowns": convert_crowns}


def _load(folder: Path, name: str) -> lite.LiteModel:
    return lite.load(folder, name, lambda: CONVERTERS[name](folder))


def _arrays(mesh: Mesh) -> dict[str, np.ndarray]:
    return {
        "vertices": np.ascontiguousarray(mesh.vertices, np.float32),
        "faces": np.array(mesh.faces, np.int32, order="C"),
    }


@dataclass(frozen=True, eq=False)
class Pose:
    """Where an arch lies, whether its faces are wound inside out, and each vertex's chance of being on a crown."""

    frame: Frame
    inside_out: bool
    crown: np.ndarray


class Predictor:
    """A trained model, ready for any number of scans and threads.

    Args:
        folder: A teeth model. The models that find the frame and judge the crowns are always the shipped ones.

    Attributes:
        teeth: Whether it knows more than the margin.

    Raises:
        InputError: `folder` holds no teeth model.
    """

    def __init__(self, folder: Path = TEETH_MODEL) -> None:
        self._folder = Path(folder)
        manifest = stored.read_manifest(self._folder, TEETH_KIND)
        with parsing(self._folder, TEETH_KIND):
            self.teeth = bool(manifest["teeth"])
            self._rings = FAR_RINGS.get(manifest["network"], ())

    @cached_property
    def _cutter(self) -> lite.LiteModel:
        return _load(self._folder, "teeth")

    @cached_property
    def _orientation(self) -> lite.LiteModel:
        return _load(ORIENTATION_MODEL, "orientation")

    @cached_property
    def _crowns(self) -> lite.LiteModel:
        return _load(CROWNS_MODEL, "crowns")

    def locate(self, coarse_mm: Mesh) -> Pose:
        """The pose of a welded mesh of under 6,000 vertices."""
        centre = coarse_mm.vertices.mean(0)
        found = self._orientation(**_arrays(coarse_mm.moved(coarse_mm.vertices - centre)))
        frame = Frame.nearest(np.nan_to_num(found["rotation"]), found["origin"] + centre)
        return Pose(frame, bool(found["inside_out"]), found["crown"])

    def cut(self, coarse: Mesh) -> dict[str, np.ndarray]:
        """The answers per vertex that docs/serving.md describes, for a mesh in its frame and wound outwards."""
        rings = {f"ring{ring}": pairs for ring, pairs in coarse.rings(self._rings).items()} if self._rings else {}
        return self._cutter(**_arrays(coarse), **rings)

    def judge(self, pictures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For pictures of k crowns, the logits of their classes (k, *CROWN_CLASSES) and of being sound (k,)."""
        found = self._crowns(pictures=np.ascontiguousarray(pictures, np.float32))
        return found["kind"].reshape(-1, *CROWN_CLASSES), found["sound"]
