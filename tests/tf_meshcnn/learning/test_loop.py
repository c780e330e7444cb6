import json
import os
import socket
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import load_file

from tf_meshcnn.app import lite, stored
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.running.runtime import tf, tf_keras
from tf_meshcnn.learning import loop
from tf_meshcnn.learning.conversion import convert


class Line(tf_keras.Model):
    def __init__(self):
        super().__init__()
        self.fit_line = tf_keras.layers.Dense(1, kernel_initializer="ones")
        self(tf.zeros([1, 1]))

    def call(self, x):
        return self.fit_line(x)


def task():
    model = Line()
    return loop.Task(
        model,
        tf_keras.optimizers.legacy.SGD(0.1),
        lambda _: tf.data.Dataset.from_tensors(tf.ones([1, 1])).repeat(),
        lambda x: tf.reduce_sum(model(x) ** 2),
        lambda: {"closeness": -abs(float(model(tf.ones([1, 1]))[0, 0]))},
    )


def test_a_run_resumes_only_with_the_same_records_and_start(tmp_path):
    def fit(steps, init=None):
        recipe = loop.provenance(tmp_path, init)
        return loop.fit(task, tmp_path / "run", kind="line", recipe=recipe, steps=steps, validate_every=1)

    (tmp_path / "train-00000.tfrecord").write_bytes(b"labels")
    assert fit(1)["closeness"] == pytest.approx(-0.6)
    assert fit(2)["closeness"] == pytest.approx(-0.36)
    with pytest.raises(InputError, match="another init"):
        fit(2, init=tmp_path / "run")
    (tmp_path / "train-00000.tfrecord").write_bytes(b"lAbels")
    with pytest.raises(InputError, match="another dataset"):
        fit(2)


def test_a_batch_is_never_changed_to_suit_the_devices():
    eight = SimpleNamespace(num_replicas_in_sync=8)
    assert loop.per_device(16, eight) == 2
    with pytest.raises(InputError, match="12 cannot be shared among 8"):
        loop.per_device(12, eight)


WORKER = """
import itertools, pathlib, sys
from tf_meshcnn.app.running.runtime import tf, tf_keras
from tf_meshcnn.learning import loop
strategy = loop.default_strategy()
scores = (0.5 + step * (1e-6 if sys.argv[2] == "0" else -1e-6) for step in itertools.count())

def task():
    model = tf_keras.Sequential([tf_keras.layers.Dense(1, input_shape=[1]), tf_keras.layers.BatchNormalization()])
    batches = lambda _: tf.data.Dataset.from_tensors(tf.ones([2, 1])).repeat()
    loss = lambda x: tf.reduce_sum(model(x) ** 2)
    return loop.Task(model, tf_keras.optimizers.legacy.SGD(0.1), batches, loss, lambda: {"score": next(scores)})

loop.fit(task, pathlib.Path(sys.argv[1]), kind="line", recipe={}, steps=3, validate_every=1, strategy=strategy)
"""


def test_workers_may_disagree_on_the_best_score(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]}
    tasks = [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}) for index in range(2)]
    workers = [
        subprocess.Popen(
            [sys.executable, "-c", WORKER, tmp_path, str(index)],
            env=os.environ | {"TF_CONFIG": own, "no_proxy": "127.0.0.1"},
        )
        for index, own in enumerate(tasks)
    ]
    try:
        assert [worker.wait(300) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    assert stored.read_manifest(tmp_path, "line")["validation"]["step"] == 3


def test_tensors_are_stored_and_found_by_name(tmp_path):
    model = Line()
    model.set_weights([np.array([[3.0]]), np.array([2.0])])
    stored.save_model(tmp_path, "line", stored.tensors_of(model), {})
    assert load_file(tmp_path / stored.WEIGHTS).keys() == {"fit_line/kernel", "fit_line/bias"}
    stored.load_weights(tmp_path, other := Line())
    assert other(tf.ones([1, 1]))[0, 0] == 5
    with pytest.raises(InputError, match="another network"):
        stored.load_weights(tmp_path, tf_keras.Sequential([tf_keras.layers.Dense(1, input_shape=[1])]))


@pytest.mark.parametrize("damage", [lambda _: b"", lambda whole: whole[:-100], lambda whole: b"?" + whole[1:]])
def test_a_model_is_converted_once_and_again_if_its_copy_is_damaged(tmp_path, monkeypatch, damage):
    model, conversions = Line(), []
    stored.save_model(tmp_path, "line", stored.tensors_of(model), {})
    monkeypatch.setattr(lite.platformdirs, "user_cache_path", lambda *_, **__: tmp_path / "cache")

    def converted():
        conversions.append(convert(lambda x: {"y": model(x)}, [tf.TensorSpec([None, 1], name="x")], [model]))
        return conversions[-1]

    def answer():
        return lite.load(tmp_path, "line", converted)(x=np.float32([[2], [3]]))["y"].ravel().tolist()

    assert answer() == answer() == [2, 3] and len(conversions) == 1
    (kept,) = (tmp_path / "cache").iterdir()
    kept.write_bytes(damage(kept.read_bytes()))
    assert answer() == [2, 3] and len(conversions) == 2
