"""Answers, with the fields of the programs' JSON."""

import json
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

from . import errors
from ._samples import Given

if TYPE_CHECKING:
    import pandas

# The fields that say what the answer is, for `repr`.
_VERDICT = ("label", "continuation", "findings", "confidence", "values", "error")
# Each list of these becomes a column for each label, which the word before the label names.
_SPREAD = {"scores": "score", "probabilities": "probability", "confidences": "confidence", "values": "value"}


@dataclass(frozen=True, slots=True)
class Finding:
    """A finding that is present, or a class in a ranking."""

    class_: int
    label: str
    confidence: float | None = None


@dataclass(frozen=True)
class _Names:
    """What a data frame calls the scores and the index of one call's answers."""

    labels: Sequence[str] = ()
    index: Sequence[Hashable] | None = None


@dataclass(kw_only=True, repr=False)
class Answer:
    """What became of one sample. A field that it has no value for is None, and `class` is spelled `class_`."""

    label: str | None = None
    class_: int | None = None
    findings: list[Finding] | None = None
    top: list[Finding] | None = None
    confidence: float | None = None
    confidences: list[float] | None = None
    scores: list[float] | None = None
    probabilities: list[float] | None = None
    values: list[float] | None = None
    names: list[str] | None = None
    units: list[str] | None = None
    tokens: list[int] | None = None
    continuation: str | None = None
    truncated: bool = False
    noise: float | None = None
    error: errors.Error | None = None
    """Why a sample among several has no answer."""

    index: Any = None
    """The sample's label in the data frame or the series that it came from."""
    image: str | None = None
    table: str | None = None
    file: str | None = None
    row: int | None = None
    line: int | None = None
    id: str | None = None
    frame: int | None = None
    inferred: str | None = None
    study_uid: str | None = None
    series_uid: str | None = None
    instance_uid: str | None = None
    accession_number: str | None = None

    model: str | None = None
    revision: str | None = None
    fingerprint: str | None = None
    time: str | None = None
    protocol: str | None = None
    seconds: float | None = None
    bytes_sent: int | None = None
    bytes_received: int | None = None
    round_trips: float | None = None

    _names = _Names()

    def __repr__(self) -> str:
        shown = [f"{name}={value!r}" for name in _VERDICT if (value := getattr(self, name)) is not None]
        return f"Answer({', '.join(shown)}{', truncated=True' * self.truncated})"


class Answers(list[Answer]):
    """In the samples' order."""

    @overload
    def __getitem__(self, place: SupportsIndex) -> Answer: ...
    @overload
    def __getitem__(self, place: slice) -> "Answers": ...
    def __getitem__(self, place: SupportsIndex | slice) -> "Answer | Answers":
        return Answers(super().__getitem__(place)) if isinstance(place, slice) else super().__getitem__(place)

    def to_frame(self) -> "pandas.DataFrame":
        """A row for each answer, under the index of the samples if they had one. Empty columns are left out."""
        import pandas

        frame = pandas.DataFrame([_record(answer) for answer in self])
        if names := next((answer._names.index for answer in self if answer._names.index), None):
            frame.index = pandas.Index([answer.index for answer in self], tupleize_cols=len(names) > 1).set_names(names)
        if "truncated" in frame and not frame["truncated"].any():
            del frame["truncated"]
        return frame.astype({name: "Int64" for name in ("class", "row", "line", "frame") if name in frame})

    def _repr_html_(self) -> str | None:
        try:
            html: str | None = self.to_frame()._repr_html_()  # type: ignore[operator]
        except ImportError:
            return None
        return html


_COLUMNS = [field.name for field in fields(Answer) if field.name not in ("names", "units", "index")]


def _record(answer: Answer) -> dict[str, object]:
    record: dict[str, object] = {}
    for name in _COLUMNS:
        value = getattr(answer, name)
        if value is None:
            continue
        if name in _SPREAD:
            # The one score of a yes-or-no model speaks for its second class.
            labels = [label or token for token, label in enumerate(answer._names.labels)][-len(value) :]
            record |= {f"{_SPREAD[name]} {label}": one for label, one in zip(labels, value, strict=True)}
        elif name in ("findings", "top"):
            record[name] = [finding.label for finding in value]
        else:
            record[name.removesuffix("_")] = str(value) if name == "error" else value
    return record


def parse(lines: str, labels: list[str], given: Given) -> Answers:
    """From the Rust library's JSON array, for the samples that were `given`."""
    answers = Answers(map(_answer, json.loads(lines)))
    names = _Names(labels, None if given.index is None else given.index.names)
    for answer in answers:
        answer._names = names
        if given.rows is not None:
            answer.table = answer.line = None
    if given.index is not None:
        _add_index(answers, given)
    return answers


def _add_index(answers: Answers, given: Given) -> None:
    index, place = given.index.tolist(), -1
    for answer in answers:
        if given.rows is not None:
            place = (answer.row or 1) - 1
        # The later frames or rows of one file share its label.
        elif answer.frame in (None, 1) and answer.row in (None, 1):
            place += 1
        answer.index = index[place]


def raise_if_unread(answers: Answers, is_one_source: bool) -> None:
    """Raises if the one file, folder or table that was given could not be read at all."""
    if is_one_source and len(answers) == 1 and answers[0].error and answers[0].row is None:
        raise answers[0].error


def warn_of_failures(answers: Answers) -> None:
    """In the name of whoever called the caller."""
    failures = [answer.error for answer in answers if answer.error]
    if failures:
        message = f"{len(failures)} of {len(answers)} samples have an `error` and no answer; the first: {failures[0]}"
        warnings.warn(message, stacklevel=3)


def _answer(line: dict[str, Any]) -> Answer:
    line["class_"] = line.pop("class", None)
    for name in ("findings", "top"):
        if name in line:
            line[name] = [Finding(one["class"], one["label"], one.get("confidence")) for one in line[name]]
    if "error" in line:
        line["error"] = errors._make(*line["error"])
    return Answer(**line)
