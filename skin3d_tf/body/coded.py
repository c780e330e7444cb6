"""3D-CODED's network (Groueix et al. 2018): encode a body's points, and deform a template into it."""

from pathlib import Path

import numpy as np

from skin3d_tf.body.cloud import chamfer
from skin3d_tf.body.model import PLACE, PLACE_M, Skin
from skin3d_tf.shipped import CODED_KIND, CODED_MODEL
from tf_meshcnn.app import stored
from tf_meshcnn.app.running.progress import progress
from tf_meshcnn.app.running.runtime import tf, tf_keras
from tf_meshcnn.learning.conversion import convert
from tf_meshcnn.nets.pointnet import PointNet, dense_stack

LATENT = 256
HIDDEN = 256


class Coded(tf_keras.Model):
    """Clouds are (b, p, 6): centred points in metres, upright and facing +z, and their normals."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = PointNet(local=(48, 64, 192), pooled=(384, LATENT))
        self.from_code = tf_keras.layers.Dense(HIDDEN)
        self.from_place = tf_keras.layers.Dense(HIDDEN)
        self.decoder = dense_stack((96, 64), 3)
        self((tf.zeros([1, 1, 6]), tf.zeros([1, PLACE])))

    def encode(self, clouds: tf.Tensor) -> tf.Tensor:
        return self.encoder(clouds * ([1 / PLACE_M] * 3 + [0.5] * 3))[1]

    def decode(self, codes: tf.Tensor, template: tf.Tensor) -> tf.Tensor:
        """codes: (b, LATENT); template: (t, PLACE) -> (b, t, 3). The sum is a dense layer on both, concatenated."""
        hidden = tf.nn.relu(self.from_code(codes)[:, None] + self.from_place(template))
        moves = tf.reshape(self.decoder(tf.reshape(hidden, [-1, HIDDEN])), [tf.shape(codes)[0], -1, 3])
        return PLACE_M * (template[:, :3] + moves)

    def call(self, inputs: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        return self.decode(self.encode(inputs[0]), inputs[1])


def load_coded(folder: Path) -> Coded:
    stored.read_manifest(folder, CODED_KIND)
    network = Coded()
    stored.load_weights(folder, network)
    return network


def converted(folder: Path, method: str) -> bytes:
    """The network's `encode` or `decode`, for LiteRT. Its one output is named `result`."""
    signatures = {
        "encode": [tf.TensorSpec([None, None, 6], name="clouds")],
        "decode": [tf.TensorSpec([None, LATENT], name="codes"), tf.TensorSpec([None, PLACE], name="template")],
    }
    network = load_coded(folder)
    return convert(lambda *inputs: {"result": getattr(network, method)(*inputs)}, signatures[method], [network])


def optimise(code: np.ndarray, points: np.ndarray, template: Skin, *, steps: int, rate: float) -> np.ndarray:
    """Latent optimisation: Adam on the shipped network's code, against the Chamfer distance to the turned `points`."""
    network = load_coded(CODED_MODEL)
    codes = tf.Variable(code[None], dtype=tf.float32)
    optimizer = tf_keras.optimizers.legacy.Adam(rate, epsilon=1e-10)
    places = tf.constant(template.places)

    def slopes_at(found: np.ndarray) -> np.ndarray:
        return chamfer(found, points)[1].astype("f4")

    @tf.function(autograph=False)
    def step() -> None:
        with tf.GradientTape() as tape:
            found = network.decode(codes, places)[0]
        slopes = tf.ensure_shape(tf.numpy_function(slopes_at, [found], tf.float32), found.shape)
        optimizer.apply_gradients([(tape.gradient(found, codes, slopes), codes)])

    for _ in progress(range(steps), "3D-CODED"):
        step()
    return codes.numpy()[0]
