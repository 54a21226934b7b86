"""Calibration samples as the folder or the table that the compiler reads."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import _tables
from ._pictures import is_array, is_picture, to_file
from ._samples import TABLE_NAME, Given
from ._tables import Rows, is_frame, is_row, is_series
from .errors import InputError


def write(samples: Any, folder: Path, *, has_texts: bool) -> tuple[Path, Given]:
    """Where the `samples` are, once those in memory are in the `folder`."""
    if isinstance(samples, str | os.PathLike):
        return Path(samples), Given([Path(samples)])
    samples = _tables.familiar(samples)
    index = samples.index if is_frame(samples) or is_series(samples) else None
    if is_frame(samples):
        return _write_table(_tables.from_frame(samples), folder, has_texts, index)
    if not isinstance(samples, Iterable) or (is_picture(samples) and not is_array(samples)):
        raise InputError("calibration takes many samples, and a few hundred are best")
    samples = samples if is_array(samples) else list(samples)
    if len(samples) == 0:
        raise InputError("there are no calibration samples")
    if has_texts and not isinstance(samples[0], os.PathLike):
        return _write_table(Rows(["text"], [[text] for text in samples]), folder, has_texts, index)
    if is_row(samples[0]):
        return _write_table(_tables.from_rows(samples, None), folder, has_texts, index)
    scans = folder / "samples"
    return scans, Given([_write_file(one, number, scans) for number, one in enumerate(samples, 1)], index=index)


def _write_table(rows: Rows, folder: Path, has_texts: bool, index: Any) -> tuple[Path, Given]:
    if not has_texts:
        _make_paths_absolute(rows)
    for name, contents in (rows.take_pictures() or {}).items():
        (folder / name).write_bytes(contents)
    path = folder / TABLE_NAME
    path.write_bytes(rows.to_csv(has_texts=has_texts))
    return path, Given([path], rows=len(rows.cells), index=index)


def _make_paths_absolute(rows: Rows) -> None:
    """A table names scans from its own folder, and the caller has named them from the current one."""
    for column in range(len(rows.header)):
        if all(isinstance(row[column], str | os.PathLike) and os.path.isfile(row[column]) for row in rows.cells):
            rows.cells = [[*row[:column], os.path.abspath(row[column]), *row[column + 1 :]] for row in rows.cells]


def _write_file(one: Any, number: int, scans: Path) -> Path:
    """The names keep the samples' order. A path keeps its own folder's name, which may be its class."""
    one = _tables.familiar(one)
    if isinstance(one, str | os.PathLike):
        own = Path(one).absolute()
        if not own.exists():
            raise InputError(f"{one}: no such file or folder")
        path = scans / f"{number:07}" / own.parent.name / own.name
        path.parent.mkdir(parents=True)
        path.symlink_to(own)
        return path
    if not (isinstance(one, bytes) or is_picture(one)):
        raise InputError(f"calibration sample {number} is a {type(one).__name__}, and no picture, path or row")
    path = scans / f"{number:07}.tif"  # Its contents decide its format, and this name that it is read.
    scans.mkdir(exist_ok=True)
    path.write_bytes(one if isinstance(one, bytes) else to_file(one, f"calibration sample {number}"))
    return path
