"""The TFRecord cache and the `tf.data` pipeline that reads it.

A cache is a folder of shards. Each shard has an index that gives the offset of every record and is
written after it, so an interrupted shard is never seen and several runs can share the folder.
Records are read by offset: their order is the caller's, whatever shards they happen to be in.
"""

import contextlib
import itertools
import json
import uuid
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mer_tf.backend import Tensor, tf
from mer_tf.conventions import FloatArray
from mer_tf.system import files

type Record = dict[str, FloatArray]
"""Named arrays of shape (rows, width)."""

_SHARD_KEYS = 64
_RECORD_OVERHEAD = 16
"""Bytes around each record in a TFRecord file: its length, and two checksums."""


class Location(NamedTuple):
    shard: str
    offset: int
    rows: int
    """The length of the record's first array."""


class Cache:
    """Lists of records by key, for one kind of content and one set of settings."""

    def __init__(self, name: str, settings: object) -> None:
        self.name = name
        self.folder = files.cache_folder() / f"{name}-{files.fingerprint(settings)}"
        self.locations: dict[str, list[Location]] = {}
        for path in sorted(self.folder.glob("[!.]*.json")):
            shard = path.with_suffix(".tfrecord")
            # The cache is disposable: what a damaged shard held is extracted again.
            with contextlib.suppress(OSError, ValueError):
                index = json.loads(path.read_bytes())
                if shard.stat().st_size == index["bytes"]:
                    self._add(str(shard), index["records"])

    def fill(self, entries: Iterable[tuple[str, list[Record]]]) -> None:
        """Store the entries, a shard at a time."""
        remaining = iter(entries)
        for first in remaining:
            self._write_shard(
                itertools.chain([first], itertools.islice(remaining, _SHARD_KEYS - 1))
            )

    def _write_shard(self, entries: Iterator[tuple[str, list[Record]]]) -> None:
        shard = self.folder / f"{uuid.uuid4().hex}.tfrecord"
        index: dict[str, list[tuple[int, int]]] = {}
        size = 0
        with files.atomic(shard) as draft, tf.io.TFRecordWriter(str(draft)) as writer:
            for key, records in entries:
                index[key] = []
                for record in records:
                    data = _serialise(record)
                    writer.write(data)
                    index[key].append((size, len(next(iter(record.values())))))
                    size += len(data) + _RECORD_OVERHEAD
        files.write_json(shard.with_suffix(".json"), {"bytes": size, "records": index})
        self._add(str(shard), index)

    def _add(self, shard: str, index: dict[str, list[tuple[int, int]]]) -> None:
        for key, records in index.items():
            self.locations[key] = [Location(shard, *record) for record in records]


def read(locations: Sequence[Location], widths: dict[str, int]) -> tf.data.Dataset:
    """The records at `locations`, in that order, as dictionaries of (rows, width) tensors."""

    def record_at(shard: Tensor, offset: Tensor) -> tf.data.Dataset:
        # TFRecordDataset's own operator, whose Python wrapper does not pass an offset on.
        handle = tf.raw_ops.TFRecordDatasetV2(
            filenames=shard, compression_type="", buffer_size=0, byte_offsets=offset
        )
        return tf.data.experimental.from_variant(handle, tf.TensorSpec([], tf.string)).take(1)

    def parse(data: Tensor) -> dict[str, Tensor]:
        fields = dict.fromkeys(widths, tf.io.FixedLenFeature([], tf.string))
        return {
            name: tf.reshape(tf.io.decode_raw(raw, tf.float32), [-1, widths[name]])
            for name, raw in tf.io.parse_single_example(data, fields).items()
        }

    shards = tf.constant([location.shard for location in locations], tf.string)
    offsets = np.array([location.offset for location in locations], np.int64)
    return tf.data.Dataset.from_tensor_slices((shards, offsets)).flat_map(record_at).map(parse)


def _serialise(record: Record) -> bytes:
    example = tf.train.Example()
    for name, array in record.items():
        example.features.feature[name].bytes_list.value.append(np.asarray(array, "<f4").tobytes())
    return bytes(example.SerializeToString())
