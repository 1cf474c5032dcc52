"""The names and types of the columns of CSV files, from their first rows."""

from __future__ import annotations

import collections
import itertools
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tensorbrook._src.core import dtypes
from tensorbrook._src.core.conversion import convert
from tensorbrook._src.core.dtypes import DType
from tensorbrook._src.core.tensor import Tensor
from tensorbrook._src.data.files.csv_rows import COLUMN_TYPES
from tensorbrook._src.formats.ops.csv_records import split_fields
from tensorbrook._src.formats.records.plain import CsvRows
from tensorbrook._src.formats.records.reader import RecordReader
from tensorbrook._src.ops.string_numbers import read_number


def _repeated(items: Sequence[Any]) -> list[Any]:
    return [item for item, count in collections.Counter(items).items() if count > 1]


def _holds(dtype: DType, field: bytes) -> bool:
    if dtype is dtypes.string:
        return True
    try:
        number = read_number(field, dtype)
    except ValueError:
        return False
    return bool(abs(number) <= float(dtype.max) or dtype.is_integer or number == -math.inf)


class _Guess:
    """The dtype of one column, from its values so far."""

    def __init__(self) -> None:
        self._counts: collections.Counter[DType] = collections.Counter()
        self._first_text = b""

    def add(self, field: bytes) -> None:
        dtype = next(dtype for dtype in COLUMN_TYPES if _holds(dtype, field))
        self._counts[dtype] += 1
        if dtype is dtypes.string:
            self._first_text = self._first_text or field

    def default(self, name: str) -> Tensor:
        dtype = max(self._counts, key=COLUMN_TYPES.index, default=dtypes.string)
        if 0 < 2 * self._counts[dtypes.string] < self._counts.total():
            message = (
                f"Most values of column {name!r} are numbers, but {self._first_text[:80]!r} is "
                "not, so it is read as strings. `na_value` or `column_defaults` would change that."
            )
            warnings.warn(message, stacklevel=1)
        return convert([b"" if dtype is dtypes.string else 0], dtype)


class CsvFiles(NamedTuple):
    paths: list[str]
    compression: str
    delimiter: bytes
    has_quotes: bool
    has_header: bool

    def _rows(self, path: str, skips_header: bool) -> Iterator[list[bytes]]:
        split = CsvRows(self.delimiter, self.has_quotes, skips_header, skips_blank_lines=True)
        blocks = iter(RecordReader(path, self.compression, split).read, [])
        for line in itertools.chain.from_iterable(blocks):
            try:
                yield from split_fields([line], self.delimiter, self.has_quotes, None)
            except ValueError as error:
                raise ValueError(f"In {path}: {error}") from None

    def _header(self, path: str, encoding: str) -> list[str]:
        fields = next(self._rows(path, skips_header=False), None)
        if fields is None:
            raise ValueError(f"{path} is empty, so it has no header.")
        try:
            return [field.decode(encoding) for field in fields]
        except UnicodeDecodeError as error:
            raise ValueError(f"The header of {path} is not {encoding}. Pass `encoding`.") from error

    def column_names(self, given: Any, encoding: str) -> list[str]:
        if given is None and not self.has_header:
            raise ValueError("Without a header, `column_names` is required.")
        names = self._header(self.paths[0], encoding) if given is None else list(given)
        for path in self.paths[1:] if given is None else ():
            if (other := self._header(path, encoding)) != names:
                raise ValueError(f"{path} has the columns {other}, but {self.paths[0]} {names}.")
        if twice := _repeated(names):
            advice = "" if given else f" Is the first row of {self.paths[0]} its header?"
            raise ValueError(f"There are duplicate column names: {twice}.{advice}")
        if len(names) == 1 and (others := [each for each in ",;\t|" if each in names[0]]):
            message = f"The only column is {names[0]!r}. Did you mean field_delim={others[0]!r}?"
            warnings.warn(message, stacklevel=3)
        return names

    def defaults(
        self, names: list[str], columns: Sequence[int], na_value: bytes, row_count: int | None
    ) -> list[Tensor]:
        """For each column, zero in the first dtype that holds all its values in the first rows."""
        guesses = {column: _Guess() for column in columns}
        rows = ((path, row) for path in self.paths for row in self._rows(path, self.has_header))
        for path, row in itertools.islice(rows, row_count):
            if len(row) != len(names):
                raise ValueError(
                    f"A row of {path} has {len(row)} fields when split at {self.delimiter!r}, but "
                    f"the columns are {names}. It starts with {row[0][:80]!r}."
                )
            for column, guess in guesses.items():
                if row[column] not in (b"", na_value):
                    guess.add(row[column])
        return [guess.default(names[column]) for column, guess in guesses.items()]


def column_indices(selected: Sequence[Any], names: list[str]) -> list[int]:
    """The places of columns that are given by name or by place, in rising order."""
    places = {name: place for place, name in enumerate(names)} | {n: n for n in range(len(names))}
    if unknown := [column for column in selected if column not in places]:
        raise ValueError(f"`select_columns` has {unknown}, but the columns are {names}.")
    indices = sorted(places[column] for column in selected)
    if twice := _repeated(indices):
        raise ValueError(f"`select_columns` has duplicate columns: {[names[n] for n in twice]}.")
    return indices
