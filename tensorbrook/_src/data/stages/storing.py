"""Datasets in folders, laid out as TensorFlow's `Dataset.save` lays them out.

Each write has a folder of its own, with a TFRecord file of tensors for each shard. The metadata
file, which names that folder, is replaced last. So a write that does not end changes nothing.
"""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import time
import weakref
from collections.abc import Sequence
from typing import Any

from tensorbrook._src.core import errors
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.data import blocks, elements
from tensorbrook._src.data.blocks import Block, Element
from tensorbrook._src.data.cursors import Cursor, State
from tensorbrook._src.data.fingerprints import fingerprint, opaque_fingerprint
from tensorbrook._src.data.functions import BoundFunction
from tensorbrook._src.data.plans import Plan, as_plan
from tensorbrook._src.data.stages.sources import Rows
from tensorbrook._src.formats import atomic, filesystems, gfile, staging
from tensorbrook._src.formats.damage import damaged
from tensorbrook._src.formats.protos import parsing, structures
from tensorbrook._src.formats.protos.messages import pb
from tensorbrook._src.formats.protos.tensors import array_from_bytes, array_to_bytes
from tensorbrook._src.formats.records.tfrecord import TFRecordWriter, tf_record_iterator
from tensorbrook._src.ops.random_streams import entropy

_SPEC_FILE = "dataset_spec.pb"
_METADATA_FILE = "snapshot.metadata"
_FORMAT_VERSION = 2


@dataclasses.dataclass(frozen=True)
class Format:
    """How elements are written."""

    types: Sequence[DType]
    compression: str
    spec: Any = None
    # For a snapshot: what made its elements, beyond what its folder's name tells.
    origin: str = ""
    # False if a function of the user's chooses among the shards and their elements.
    is_read_whole: bool = False

    def __repr__(self) -> str:
        """All of it that goes into a fingerprint."""
        return f"Format({self.types}, {self.compression!r})"


def is_complete(folder: str, origin: str = "") -> bool:
    """Whether a write has ended there that came from `origin`, or does not say from where."""
    if not gfile.exists(gfile.join(folder, _METADATA_FILE)):
        return False
    metadata = _metadata(folder)
    return bool(metadata.finalized) and (not origin or metadata.graph_hash in ("", origin))


def _metadata(folder: str) -> Any:
    path = gfile.join(folder, _METADATA_FILE)
    return parsing.parse_binary(pb.SnapshotMetadataRecord, filesystems.read_bytes(path), path)


class Shard(Cursor):
    """The elements in some files."""

    def __init__(self, paths: list[str], form: Format) -> None:
        files = (tf_record_iterator(path, form.compression) for path in paths)
        self._records = itertools.chain.from_iterable(files)
        self._paths, self._width = paths, len(form.types)
        self._position = 0
        self._failure: errors.OpError | None = None

    def _element(self) -> Element | None:
        records = list(itertools.islice(self._records, self._width))
        if 0 < len(records) < self._width:
            raise damaged(self._paths[-1], "it ends within an element")
        self._position += bool(records)
        return list(map(array_from_bytes, records)) or None

    def read(self, limit: int) -> Block | None:
        found: list[Element] = []
        try:
            while len(found) < limit and (element := self._element()):
                found.append(element)
                limit = min(limit, blocks.elements_fitting(blocks.element_bytes(element)))
        except errors.OpError as error:
            self._failure, self._records = error, itertools.chain()
        if not found and self._failure:
            failure, self._failure = self._failure, None
            raise failure
        return blocks.block_of(found) or None

    def state(self) -> State:
        return {"position": self._position, "failure": self._failure}

    def restore(self, state: State) -> None:
        self._position, self._failure = state["position"], state["failure"]
        start, stop = self._position * self._width, 0 if self._failure else None
        self._records = itertools.chain(itertools.islice(self._records, start, stop))


class Load(Cursor):
    """`reader` makes one dataset of the dataset of shards."""

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        path, form, reader = arguments
        folder = filesystems.as_text(path)
        metadata = _metadata(folder)
        if not metadata.finalized or metadata.version != _FORMAT_VERSION:
            raise errors.invalid_argument(f"{folder} holds no finished dataset of version 2.")
        _require_fit(folder, metadata, form)
        run = gfile.join(folder, metadata.run_id)
        shards = [Shard.plan(_files(shard, ".snapshot"), form) for shard in _files(run, ".shard")]
        if not shards and metadata.num_elements:
            raise errors.DataLossError(None, None, f"The shards in {run} are missing.")
        source = as_plan(reader([Rows.plan([shards])])[0])
        expected = metadata.num_elements * form.is_read_whole
        return Plan(cls, (source, run, expected), metadata.num_elements)

    def __init__(self, source: Plan, run: str = "", expected: int = 0) -> None:
        self._input, self._run, self._missing = source.open(), run, expected

    def read(self, limit: int) -> Block | None:
        try:
            block = self._input.read(limit)
        except errors.OpError:
            self._missing = 0  # The loss has been reported.
            raise
        if block is None and self._missing > 0:
            missing, self._missing = self._missing, 0
            raise damaged(self._run, f"its shards lack {missing} of the elements that were saved")
        self._missing -= len(block[0]) if block else 0
        return block

    def state(self) -> State:
        return {"_input": self._input.state(), "missing": self._missing}

    def restore(self, state: State) -> None:
        self._input.restore(state["_input"])
        self._missing = state.get("missing", 0)  # The first release did not count.


def _files(folder: str, suffix: str) -> list[str]:
    """File managers and archivers add hidden files of their own."""
    names = (name for name in staging.names_in(folder) if not name.startswith("."))
    return [gfile.join(folder, name) for name in sorted(names) if name.endswith(suffix)]


def stored_spec(folder: str) -> Any:
    path = gfile.join(folder, _SPEC_FILE)
    return structures.decode(
        parsing.parse_binary(pb.StructuredValue, filesystems.read_bytes(path), path)
    )


def _require_fit(folder: str, metadata: Any, form: Format) -> None:
    """What follows in the pipeline relies on the dtypes and shapes that it was traced with."""
    advice = "If that is the cache of another pipeline, delete it"
    if list(metadata.dtype) != [dtype.code for dtype in form.types]:
        raise errors.invalid_argument(
            f"The elements in {folder} do not have the dtypes {form.types}. {advice}. Sparse and "
            "ragged elements that TensorFlow saved cannot be loaded."
        )
    if gfile.exists(gfile.join(folder, _SPEC_FILE)):
        stored = stored_spec(folder)
        if not elements.are_compatible(*map(elements.component_specs, (stored, form.spec))):
            raise errors.invalid_argument(
                f"The elements in {folder} are {stored!r}, not {form.spec!r}. {advice}."
            )


def _abandon(run: str, writers: dict[int, TFRecordWriter]) -> None:
    for writer in writers.values():
        with contextlib.suppress(errors.OpError):
            writer.close()
    with contextlib.suppress(errors.OpError):
        gfile.rmtree(run)


class Save(Cursor):
    """Passes its input on, and writes it."""

    saved = ("_input",)

    def __init__(
        self, source: Plan, path: Any, form: Format, shard_of: BoundFunction | None
    ) -> None:
        self._input, self._form, self._shard_of = source.open(), form, shard_of
        self._folder, self._run_id = filesystems.as_text(path), str(entropy(64))
        self._run = gfile.join(self._folder, self._run_id)
        self._writers: dict[int, TFRecordWriter] = {}
        self._count = 0
        # While this is alive, the write goes on.
        self._abandon = weakref.finalize(self, _abandon, self._run, self._writers)

    def _write(self, element: Element) -> None:
        shard = 0 if self._shard_of is None else int(self._shard_of(element)[0])
        if shard not in self._writers:
            folder = gfile.join(self._run, f"{shard:08}.shard")
            gfile.makedirs(folder)
            path = gfile.join(folder, "00000000.snapshot")
            self._writers[shard] = TFRecordWriter(path, self._form.compression)
        for value in element:
            self._writers[shard].write(array_to_bytes(value))
        self._count += 1

    def _finish(self) -> None:
        for writer in self._writers.values():
            writer.close()
        gfile.makedirs(self._run)
        staging.sync_tree(self._run)
        metadata = pb.SnapshotMetadataRecord(
            graph_hash=self._form.origin,
            run_id=self._run_id,
            creation_timestamp=time.time_ns() // 1000,
            version=_FORMAT_VERSION,
            dtype=[dtype.code for dtype in self._form.types],
            num_elements=self._count,
            finalized=True,
        )
        spec = structures.encode(self._form.spec).SerializeToString()
        atomic.replace_file(gfile.join(self._folder, _SPEC_FILE), spec)
        atomic.replace_file(gfile.join(self._folder, _METADATA_FILE), metadata.SerializeToString())
        self._abandon.detach()

    def read(self, limit: int) -> Block | None:
        block = self._input.read(limit)
        try:
            if self._abandon.alive and block is None:
                self._finish()
            elif self._abandon.alive and block:
                for element in blocks.elements_of(block):
                    self._write(element)
        except errors.OpError:
            self._abandon()
            raise
        return block


class Snapshot(Cursor):
    """Loads its folder if that is complete, and otherwise saves its input there."""

    @classmethod
    def plan(cls, *arguments: Any) -> Plan:
        source, path, form, shard_of, reader, is_keyed = arguments
        folder = filesystems.as_text(path)
        if is_keyed:
            folder = gfile.join(folder, str(fingerprint(source)))
            origin = f"{opaque_fingerprint(source)}{form.compression}"
            form = dataclasses.replace(form, origin=origin)
        else:
            folder += ".cache"
        return Plan(cls, (source, folder, form, shard_of, reader), source.cardinality)

    def __init__(
        self, source: Plan, folder: str, form: Format, shard_of: Any, reader: BoundFunction
    ) -> None:
        self._source, self._loading = source, (folder, form, reader)
        self._is_loading = is_complete(folder, form.origin)
        self._input = self._load() if self._is_loading else Save(source, folder, form, shard_of)

    def _load(self) -> Cursor:
        return Load.plan(*self._loading).open()

    def read(self, limit: int) -> Block | None:
        return self._input.read(limit)

    def state(self) -> State:
        return {"is_loading": self._is_loading, **self._input.state()}

    def restore(self, state: State) -> None:
        """What was written before the checkpoint is gone, so that pass only hands its input on."""
        self._is_loading = state["is_loading"]
        self._input = self._load() if self._is_loading else Load(self._source)
        self._input.restore(state)
