"""A compiled model, and its report."""

import functools
import html
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from . import _native
from ._progress import Progress, Shown
from ._samples import PathName

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, repr=False)
class Report:
    """What `onn-server compile` prints. A notebook shows its stages as a table."""

    _text: str
    _above: str
    _rows: list[list[str]]
    _below: str

    def to_frame(self) -> "pandas.DataFrame":
        """A row for each stage."""
        import pandas

        return pandas.DataFrame(self._rows[1:], columns=self._rows[0]).set_index(self._rows[0][0])

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return preformatted(self._above) + html_table(self._rows) + preformatted(self._below)


class Model:
    """What `compile` or `load` gives. It is as secret as the weights."""

    def __init__(self, native: _native.Model, name: str) -> None:
        self._native = native
        self.name = name
        """What `serve` and the answers call it."""

    @functools.cached_property
    def report(self) -> Report:
        return Report(*self._native.report())

    @property
    def labels(self) -> list[str]:
        """The names of its classes, findings or values."""
        return self._native.layout()["labels"]

    @property
    def columns(self) -> list[str] | None:
        """Those that it reads, in the order of an array's, if it reads rows."""
        return self._native.layout()["columns"]

    @functools.cached_property
    def fingerprint(self) -> str:
        """What `onn-server commit` prints, for its owner to publish."""
        with Shown(None) as show:
            return self._native.fingerprint(show)

    def save(self, path: PathName) -> None:
        """Writes its `.onn` file, for its owner alone."""
        with Shown(None) as show:
            self._native.save(path, show)

    def __repr__(self) -> str:
        return f"Model({self.name!r})"

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


def load(path: PathName, *, progress: Progress = None) -> Model:
    """The model in an `.onn` file, or the embedded model of that name."""
    with Shown(progress) as show:
        return Model(_native.Model.load(path, show), Path(path).stem)


def loaded(model: Model | PathName, progress: Progress) -> Model:
    return model if isinstance(model, Model) else load(model, progress=progress)


def preformatted(text: str) -> str:
    return f"<pre>{html.escape(text.strip())}</pre>"


def html_table(rows: list[list[str]]) -> str:
    """The first row is the header."""

    def line(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(line(row, "td") for row in rows[1:])
    return f"<table><thead>{line(rows[0], 'th')}</thead><tbody>{body}</tbody></table>"
