"""`CsvDataset`."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

from tensorbrook._src.core import dtypes, errors
from tensorbrook._src.core.composite import TensorSpec
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.facts import Array
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.data.blocks import Block
from tensorbrook._src.data.dataset import WrappedDataset, make_dataset
from tensorbrook._src.data.files.records import Files, file_names, file_settings
from tensorbrook._src.data.plans import flag, scalar
from tensorbrook._src.formats import filesystems
from tensorbrook._src.formats.ops.csv_records import split_fields, typed_columns
from tensorbrook._src.formats.records.plain import CsvRows

COLUMN_TYPES = dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64, dtypes.string


class _Format(NamedTuple):
    defaults: list[Array]
    has_header: bool
    delimiter: bytes
    has_quotes: bool
    na_value: bytes
    selected: Array
    excluded: Array


class Csv(Files):
    """A row that is wrong raises an error, and the next read goes on after it."""

    saved = (*Files.saved, "_row")

    @staticmethod
    def _check(*arguments: Any) -> None:
        form = _Format(*arguments)
        indices = [*form.selected.flat, *form.excluded.flat]
        for is_wrong, problem in [
            (not form.defaults, "`record_defaults` must not be empty"),
            (any(d.size > 1 for d in form.defaults), "A default must hold one value or none"),
            (len(form.delimiter) != 1, f"`field_delim` must be one byte, not {form.delimiter!r}"),
            (form.selected.size and form.excluded.size, "Give `select_cols` or `exclude_cols`"),
            (
                form.selected.size not in (0, len(form.defaults)),
                f"`select_cols` must list {len(form.defaults)} columns, one for each default",
            ),
            (
                any(a >= b for a, b in itertools.pairwise([-1, *indices])),
                "The columns to select or exclude must be listed in rising order from 0",
            ),
        ]:
            if is_wrong:
                raise errors.invalid_argument(f"{problem}.")

    def __init__(self, paths: Array, compression: bytes, buffer_size: int, *arguments: Any) -> None:
        super().__init__(paths, compression, buffer_size)
        self._format = form = _Format(*arguments)
        excluded = set(form.excluded.ravel().tolist())
        kept = (index for index in itertools.count() if index not in excluded)
        self._wanted = form.selected.ravel().tolist() or [
            *itertools.islice(kept, len(form.defaults))
        ]
        # A row must reach the last column that is wanted, and end before the next that would be.
        self._fewest = self._wanted[-1] + 1
        self._most = None if form.selected.size else next(kept)
        self._split = CsvRows(form.delimiter, form.has_quotes, form.has_header, self._fewest > 1)
        # How many rows to try at once. It shrinks among wrong rows, so that they cost no more.
        self._span = 1

    def _start_file(self, number: int) -> None:
        super()._start_file(number)
        self._row = 0

    def _columns(self, lines: list[bytes]) -> Block:
        form = self._format
        rows = split_fields(lines, form.delimiter, form.has_quotes, None)
        for count in set(map(len, rows)):
            if not self._fewest <= count <= (self._most or count):
                raise ValueError(
                    f"Expect {self._fewest} fields but have {count}, split at {form.delimiter!r}"
                )
        return typed_columns(rows, self._wanted, form.defaults, form.na_value)

    def read(self, limit: int) -> Block | None:
        while lines := self._upcoming(min(limit, self._span)):
            try:
                block = self._columns(lines)
            except ValueError as error:
                if len(lines) > 1:
                    self._span = len(lines) // 2
                    continue
                self._pass(1)
                path = filesystems.as_text(self._paths[self._file])
                where = f"Row {self._row + self._format.has_header} of {path}, {lines[0][:80]!r}"
                raise errors.invalid_argument(f"{where}: {error}") from None
            self._pass(len(lines))
            self._span = max(self._span, 2 * len(lines))
            return block
        return None

    def _pass(self, count: int) -> None:
        self._taken += count
        self._row += count


def _default(given: Any) -> Tensor:
    """A dtype stands for a column that is required."""
    default = convert([], given) if isinstance(given, dtypes.DType) else convert(given)
    if default.dtype not in COLUMN_TYPES:
        allowed = ", ".join(dtype.name for dtype in COLUMN_TYPES)
        raise ValueError(f"A column's dtype must be one of {allowed}, not {default.dtype.name}.")
    return default


class CsvDataset(WrappedDataset):
    """The rows of CSV files, each a tuple of scalars with the dtypes of `record_defaults`."""

    def __init__(
        self,
        filenames: Any,
        record_defaults: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        header: Any = False,
        field_delim: Any = ",",
        use_quote_delim: Any = True,
        na_value: Any = "",
        select_cols: Any = None,
        exclude_cols: Any = None,
    ) -> None:
        defaults = list(map(_default, record_defaults))
        arguments = [
            file_names(filenames),
            *file_settings(compression_type, buffer_size),
            defaults,
            flag(header, "header"),
            scalar(field_delim, dtypes.string, "field_delim"),
            flag(use_quote_delim, "use_quote_delim"),
            scalar(na_value, dtypes.string, "na_value"),
            *(convert([] if c is None else c, dtypes.int64) for c in (select_cols, exclude_cols)),
        ]
        spec = tuple(TensorSpec((), default.dtype) for default in defaults)
        super().__init__(make_dataset(spec, Csv, *arguments))
