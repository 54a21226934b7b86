"""The right answers, or another program's, as the table that the Rust libraries match with samples."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

from ._pictures import is_array
from ._samples import Given, Source
from ._tables import Rows, from_frame, is_frame, is_missing, is_row, is_series
from .errors import InputError

Table: TypeAlias = tuple[str, bytes] | Path


def truth_of(
    truth: Any, target: str | Sequence[str], given: Given, labels: list[str]
) -> tuple[Table | None, list[str]]:
    targets = [target] if isinstance(target, str) else list(target)
    if truth is not None and targets:
        raise InputError("give `truth` or `target`, and not both")
    return table_of(truth, "truth", given, labels), targets


def table_of(answers: Any, purpose: str, given: Given, labels: list[str]) -> Table | None:
    """`answers` is a file, or has one entry for each sample. `purpose` is "truth" or "prediction"."""
    if answers is None:
        return None
    if isinstance(answers, str | os.PathLike):
        return Path(answers)
    if (is_frame(answers) or is_series(answers)) and given.index is not None and not answers.index.equals(given.index):
        raise InputError(f"the {purpose} has another index than the samples; align them, or pass an array")
    rows = _rows(answers, purpose, labels)
    key, names = _keys(given, len(rows.cells))
    if len(names) != len(rows.cells):
        raise InputError(f"the {purpose} has {len(rows.cells)} entries for {len(names)} samples")
    # A sample whose entry is missing gets no row, and so is left out.
    cells = [[name, *row] for name, row in zip(names, rows.cells, strict=True) if not all(map(is_missing, row))]
    if not cells:
        raise InputError(f"every entry of the {purpose} is missing")
    return purpose, Rows([key, *rows.header], cells).to_csv()


def _rows(answers: Any, purpose: str, labels: list[str]) -> Rows:
    if is_frame(answers):
        return from_frame(answers, labels)
    if is_series(answers):
        answers = answers.to_numpy(object, na_value=None)
    entries = answers.tolist() if is_array(answers) else list(answers)
    if not any(map(is_row, entries)):
        return Rows([purpose], [[entry] for entry in entries])
    if all(is_row(entry) and all(isinstance(name, str) for name in entry) for entry in entries):
        return Rows([purpose], [["|".join(findings) or "no finding"] for findings in entries])
    if not all(is_row(entry) and len(entry) == len(labels) for entry in entries):
        raise InputError(f"the {purpose} needs one entry for each sample, or a number for each of `labels`: {labels}")
    return Rows(labels, entries)


def _keys(given: Given, count: int) -> tuple[str, Sequence[object]]:
    """The column by which the libraries know the samples, and its cells."""
    if given.rows is not None:
        return "row", range(1, given.rows + 1)
    if len(given.sources) == 1 and count > 1 and isinstance(given.sources[0], Path):
        if given.sources[0].is_dir():
            raise InputError("for a folder, give the answers in a file that names the samples; or list its files")
        raise InputError("for a file of several samples, give the answers in a file, or name their column as `target`")
    return "file", [_name(source) for source in given.sources]


def _name(source: Source) -> str:
    if isinstance(source, Path):
        return str(source)
    return source[0] if isinstance(source[0], str) else f"text {source[0]}"
