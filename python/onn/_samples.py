"""Whatever a caller gives as samples, as the sources that the Rust libraries read."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

from . import _tables
from ._pictures import is_array, is_picture, to_file
from ._tables import Rows, is_frame, is_row, is_series
from .errors import InputError

if TYPE_CHECKING:
    from ._native import Layout, Reading

PathName: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = tuple[str, bytes, dict[str, bytes] | None] | tuple[int, str] | Path

TABLE_NAME = "rows in memory.csv"


class ReadingOptions(TypedDict, total=False):
    """How samples are read, as by the programs' options of these names."""

    depth: int
    id: str
    column: str
    sheet: str
    truncate: bool


@dataclass(slots=True)
class Given:
    sources: list[Source]
    is_one: bool = False
    """Whether the caller gave one thing, and no collection."""
    rows: int | None = None
    """How many there are, if the one source is a table in memory."""
    index: Any = None
    """That of a data frame or a series."""


def reading(options: ReadingOptions) -> "Reading":
    settled: Reading = {"depth": None, "id": None, "column": None, "sheet": None, "truncate": False}
    for name in options.keys() - settled.keys():
        raise TypeError(f"unexpected keyword argument {name!r}")
    settled.update(options)  # type: ignore[typeddict-item]
    return settled


def gather(samples: Any, layout: "Layout") -> Given:
    """The `samples`, for a model with that `layout`."""
    samples = _tables.familiar(samples)
    if is_frame(samples):
        if layout["columns"] is None and not layout["reads_text"]:
            raise InputError("the model reads scans, and was given a data frame; pass its column of pictures or paths")
        return _table(_tables.from_frame(samples, layout["columns"]), layout, index=samples.index)
    if layout["columns"] is not None and not _are_paths(samples):
        return _rows(samples, layout)
    if _is_one(samples, layout):
        return Given([_source(samples, 1, layout)], is_one=True)
    listed = samples.to_numpy(object, na_value=None) if is_series(samples) else _listed(samples)
    sources = [_source(_tables.familiar(one), number, layout) for number, one in enumerate(listed, 1)]
    if not is_series(samples):
        return Given(sources)
    if any(isinstance(source, Path) and source.is_dir() for source in sources):
        raise InputError("a series has one file for each label of its index; pass folders in a list")
    return Given(sources, index=samples.index)


def _listed(samples: Any) -> Iterable[Any]:
    if isinstance(samples, Iterable) and not isinstance(samples, set | frozenset | Mapping):
        return samples
    raise InputError(f"samples cannot be a {type(samples).__name__}")


def _are_paths(samples: object) -> bool:
    if isinstance(samples, list | tuple):
        # A row may be of texts alone, so a string counts only if it names a file.
        return all(isinstance(one, os.PathLike) or (isinstance(one, str) and os.path.exists(one)) for one in samples)
    return isinstance(samples, str | os.PathLike)


def _is_one(samples: Any, layout: "Layout") -> bool:
    if not is_array(samples):
        return isinstance(samples, str | bytes | os.PathLike) or is_picture(samples)
    if layout["image"] is None or samples.dtype.kind in "OU":
        return False
    if samples.ndim != 3 or samples.shape[2] in (1, 3, 4):
        return bool(samples.ndim < 4)
    if samples.shape[0] == 3 and layout["image"][0] != 3:
        raise InputError(
            f"an array of {samples.shape} could be three pictures or one in colour; "
            "pass list(array) for three, or put the channels last"
        )
    return bool(samples.shape[0] == 3)


def _source(one: Any, number: int, layout: "Layout") -> Source:
    if layout["reads_text"] and (isinstance(one, str) or _tables.is_missing(one)):
        return number, _checked_text(one if isinstance(one, str) else "")
    if isinstance(one, str | os.PathLike):
        return Path(one)
    if layout["image"] is not None:
        if isinstance(one, bytes):
            return f"scan {number}", one, None
        if is_picture(one):
            _refuse_flattened(one, layout["image"])
            return f"scan {number}", to_file(one, f"scan {number}"), None
    kind = "texts" if layout["reads_text"] else "scans"
    raise InputError(f"the model reads {kind}, and sample {number} is a {type(one).__name__} that holds none")


def _checked_text(text: str) -> str:
    if os.path.isfile(text) or (os.sep in text.lstrip(os.sep + ".") and os.path.isdir(text)):
        raise InputError(f"{text!r} could be a text or a path; pass a pathlib.Path to read it, or a data frame of texts")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"a text is not valid Unicode: {error}") from error
    return text


def _refuse_flattened(picture: Any, shape: tuple[int, int, int]) -> None:
    channels, height, width = shape
    if is_array(picture) and picture.ndim == 2 and height > 1 and picture.shape[1] == channels * height * width:
        raise InputError(f"an array of {picture.shape} seems to hold a picture in each row; reshape them to {shape}")


def _rows(samples: Any, layout: "Layout") -> Given:
    if is_picture(samples) and not (is_array(samples) and samples.ndim == 2):
        raise InputError("the model reads rows, and was given a picture")
    if not (is_array(samples) or is_row(samples)):
        samples = list(_listed(samples))
    is_one = isinstance(samples, Mapping) or is_series(samples) or (len(samples) > 0 and not is_row(samples[0]))
    given = _table(_tables.from_rows([samples] if is_one else samples, layout["columns"]), layout)
    given.is_one = is_one
    return given


def _table(rows: Rows, layout: "Layout", index: Any = None) -> Given:
    if not rows.cells:
        return Given([], index=index)
    pictures = rows.take_pictures() if layout["image"] else None
    source = TABLE_NAME, rows.to_csv(has_texts=layout["reads_text"]), pictures
    return Given([source], rows=len(rows.cells), index=index)
