"""Datasets as TFRecord shards with a manifest."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tf_meshcnn.app import stored
from tf_meshcnn.app.errors import InputError
from tf_meshcnn.app.running.runtime import tf

SHARD_BYTES = 64 << 20
Schema = Mapping[str, tuple[Any, list[int | None]]]  # name -> (dtype, shape)


def write_shards(folder: Path, schema: Schema, examples: Iterable[tuple[str, Mapping[str, Any]]]) -> dict[str, Any]:
    """Stream (split, example) pairs into shards. Returns each split's shards and count, for the manifest."""
    splits: dict[str, Any] = {}
    writers: dict[str, Any] = {}
    sizes: Counter[str] = Counter()
    for split, example in examples:
        entry = splits.setdefault(split, {"shards": [], "examples": 0})
        if split not in writers or sizes[split] > SHARD_BYTES:
            if split in writers:
                writers[split].close()
            entry["shards"].append(f"{split}-{len(entry['shards']):05d}.tfrecord")
            writers[split] = tf.io.TFRecordWriter(str(folder / entry["shards"][-1]))
            sizes[split] = 0
        message = tf.train.Example()
        for name, (dtype, _) in schema.items():
            value = example[name] if dtype == tf.string else np.asarray(example[name], dtype.as_numpy_dtype).tobytes()
            message.features.feature[name].bytes_list.value.append(value)
        record = message.SerializeToString()
        writers[split].write(record)
        entry["examples"] += 1
        sizes[split] += len(record)
    for writer in writers.values():
        writer.close()
    return splits


def read_shards(folder: Path, kind: str, schema: Schema, split: str, *, shuffle_seed: int | None = None) -> Any:
    """One pass over a split as a `tf.data.Dataset` of dictionaries."""
    entry = stored.read_manifest(folder, kind)["splits"].get(split)
    if not entry:
        raise InputError(f"the dataset has no '{split}' split; it needs at least two patients", folder)
    paths = [folder / name for name in entry["shards"]]
    if missing := [path for path in paths if not path.is_file()]:
        raise InputError("this shard of the dataset is missing", missing[0])

    def parse(record: tf.Tensor) -> dict[str, tf.Tensor]:
        fields = tf.io.parse_single_example(record, {name: tf.io.FixedLenFeature([], tf.string) for name in schema})
        for name, (dtype, shape) in schema.items():
            if dtype != tf.string:
                fields[name] = tf.reshape(tf.io.decode_raw(fields[name], dtype), [size or -1 for size in shape])
        return fields

    files = tf.data.Dataset.from_tensor_slices([str(path) for path in paths])
    if shuffle_seed is None:
        return tf.data.TFRecordDataset(files).map(parse)
    mixed = files.shuffle(len(paths), shuffle_seed).interleave(tf.data.TFRecordDataset, cycle_length=16)
    return mixed.shuffle(1000, shuffle_seed).map(parse)
