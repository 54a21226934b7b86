"""Data frames, arrays and lists as the rows of a table."""

import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _native
from ._pictures import is_a, is_array, is_picture, to_file
from .errors import InputError


@dataclass
class Rows:
    header: list[str]
    cells: list[Any]
    """For each row, a value for each name of the header."""

    def to_csv(self, *, has_texts: bool = False) -> bytes:
        # "NA" is a text like any other. Elsewhere, a row of only empty cells would be taken for a note.
        try:
            return _native.to_csv(self.header, self.cells, "" if has_texts else "NA")
        except UnicodeEncodeError as error:
            raise InputError(f"a cell is not valid Unicode: {error}") from error

    def take_pictures(self) -> dict[str, bytes] | None:
        """Puts a name in the place of each picture, and gives their files by those names."""
        files: dict[str, bytes] = {}
        for column, first in enumerate(self.cells[0] if self.cells else ()):
            if not is_picture(first):
                continue
            for index, row in enumerate(self.cells):
                if is_picture(row[column]):
                    name = f"scan {len(files) + 1}"
                    files[name] = to_file(row[column], name)
                    self.cells[index] = [*row[:column], name, *row[column + 1 :]]
        return files or None


def is_frame(value: object) -> bool:
    return is_a(value, "pandas", "DataFrame")


def is_series(value: object) -> bool:
    return is_a(value, "pandas", "Series")


def is_row(value: Any) -> bool:
    """Whether it has cells, by name or in order."""
    return isinstance(value, Mapping | list | tuple) or is_series(value) or (is_array(value) and value.ndim == 1)


def familiar(samples: Any) -> Any:
    """Tables and tensors of other libraries as rows with names, or as arrays."""
    if is_a(samples, "polars", "DataFrame"):
        return samples.to_dicts()
    if is_a(samples, "torch", "Tensor"):
        return samples.numpy(force=True)
    if is_array(samples) and samples.dtype.names:
        return [dict(zip(samples.dtype.names, row, strict=True)) for row in samples.tolist()]
    if hasattr(type(samples), "_asdict"):
        return samples._asdict()
    if isinstance(samples, io.IOBase):
        raise InputError("samples cannot be an open file; pass its path, its bytes or a data frame")
    return samples


def from_frame(frame: Any, columns: list[str] | None = None) -> Rows:
    """A frame whose columns only count from 0 is an array."""
    cells = frame.to_numpy(object, na_value=None).tolist()
    if is_a(frame.columns, "pandas", "RangeIndex") and frame.columns.start == 0:
        return from_rows(cells, columns)
    return Rows([str(name) for name in frame.columns.tolist()], cells)


def from_rows(rows: Any, columns: list[str] | None) -> Rows:
    """Cells that have no names are in the order of `columns`, or else are named x0, x1 and so on."""
    if is_array(rows):
        cells = rows.tolist()
    else:
        rows = [row.to_dict() if is_series(row) else familiar(row) for row in rows]
        if all(isinstance(row, Mapping) for row in rows):
            return _from_mappings(rows)
        if not all(is_row(row) and not isinstance(row, Mapping) for row in rows):
            raise InputError("the rows must all be mappings, or all be sequences")
        cells = [row.tolist() if is_array(row) else row for row in rows]
    header = columns or [f"x{index}" for index in range(len(cells[0]) if cells else 0)]
    for index, row in enumerate(cells):
        if len(row) != len(header):
            raise InputError(f"the row at index {index} has {len(row)} values, and there are {len(header)} columns")
    return Rows(header, cells)


def _from_mappings(rows: Sequence[Mapping[object, object]]) -> Rows:
    names = list(rows[0]) if rows else []
    for index, row in enumerate(rows):
        for name in row.keys() ^ rows[0].keys():
            raise InputError(f"only one of the rows at index 0 and {index} has {name!r}; give None for a missing value")
    return Rows([str(name) for name in names], [[row[name] for name in names] for row in rows])


def is_missing(cell: object) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))
